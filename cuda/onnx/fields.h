// The Protocol Buffers field numbers and enum values of onnx.proto that this project uses.
#pragma once

#include <cstdint>

namespace cudafilters::onnx {

enum class ModelField : uint32_t { kGraph = 7, kOpsetImport = 8 };
enum class OpsetField : uint32_t { kVersion = 2 };
enum class GraphField : uint32_t { kNode = 1, kInitializer = 5, kInput = 11 };
enum class NodeField : uint32_t { kInput = 1, kOutput = 2, kOpType = 4, kAttribute = 5, kDomain = 7 };
enum class AttributeField : uint32_t { kName = 1, kInteger = 3, kString = 4, kTensor = 5, kIntegers = 8 };
enum class TensorField : uint32_t { kDims = 1, kDataType = 2, kFloatData = 4, kName = 8, kRawData = 9 };
enum class ValueInfoField : uint32_t { kName = 1 };

constexpr int kFloatDataType = 1;

}  // namespace cudafilters::onnx
