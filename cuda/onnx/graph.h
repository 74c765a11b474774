// The graph of an ONNX file, without any interpretation of its operators.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cudafilters::onnx {

constexpr size_t kMaxFileBytes = 16 << 20;

struct Tensor {
  std::vector<int64_t> shape;
  std::vector<float> values;  // In row-major order. Empty unless the element type is float.
};

struct Node {
  std::string type;  // The operator, prefixed with its domain unless that is the default
  std::vector<std::string> inputs, outputs;
  std::map<std::string, std::vector<int64_t>> integer_attributes;
  std::map<std::string, std::string> string_attributes;
};

struct Graph {
  std::vector<Node> nodes;
  std::map<std::string, Tensor> constants;  // The initializers, and the outputs of Constant nodes
  std::vector<std::string> inputs;          // Without the constants
};

// Throws Error if `bytes` are not a complete ONNX model, or if a size in it is inconsistent or exceeds a
// limit.
Graph parse_graph(std::string_view bytes);

// Returns the contents of the file at `path`. Throws Error if it is unreadable or exceeds kMaxFileBytes.
std::string read_file(const std::string& path);

// Returns `name` in quotes, as printable ASCII of limited length, for an error message.
std::string quote_name(std::string_view name);

}  // namespace cudafilters::onnx
