// A YuNet face detector (Wu, Peng and Yu, 2023) as a schedule of fused layers.
//
// YuNet alternates 1×1 convolutions with depthwise 3×3 convolutions and ReLUs. Only the results of the 1×1
// convolutions are stored: a layer computes its input from them, so no tile recomputes a halo.
#pragma once

#include <string_view>
#include <vector>

#include "core/portable.h"

namespace cudafilters::facedetect {

// Channel counts are padded with zero weights to a power of two in this range.
constexpr int kMinChannelCount = 16, kMaxChannelCount = 64;
constexpr int kMaxLayerCount = 32;
constexpr int kHeadCount = 3;
// The coarsest tensor has one pixel per macroblock of the input, whose size is a whole number of them.
constexpr int kMacroblockShift = 5, kMacroblockSize = 1 << kMacroblockShift;

// One summand of a layer's input: ReLU of a 3×3 convolution, optionally resampled.
struct Term {
  enum class Kind {
    kStem,       // A dense convolution of the image, with a stride of 2
    kDepthwise,  // A depthwise convolution of layer `source`
    kPooled,     // The same, followed by 2×2 max pooling
    kUpsampled,  // The same, followed by 2× nearest-neighbour upsampling
  };

  Kind kind;
  int source;
  // Index into Network::weights of the biases, which the taps follow as [image plane][row][column][channel].
  int weight_offset;
};

// A 1×1 convolution of a sum of terms. Its tensor is stored as [row][column][channel].
struct Layer {
  Term terms[2];
  int term_count;
  int input_channel_count, output_channel_count;
  int shift;  // Log2 of the image pixels per tensor pixel
  // Index into Network::weights of the biases, which the matrix follows as [output channel][input channel].
  int weight_offset;
  int tensor_offset;  // In the workspace, in values per macroblock

  CF_HOST_DEVICE int get_values_per_macroblock() const {
    return output_channel_count << 2 * (kMacroblockShift - shift);
  }
};

// The channels of a head: two logits, the box's centre in tensor pixels, and the logarithms of its size.
enum HeadChannel { kClassLogit, kObjectLogit, kCenterX, kCenterY, kLogWidth, kLogHeight, kHeadChannelCount };

struct Topology {
  Layer layers[kMaxLayerCount];
  // Stage i has the layers from stage_ends[i - 1] to stage_ends[i] - 1, which read only earlier stages.
  int stage_ends[kMaxLayerCount];
  int stage_count;
  Term heads[kHeadCount];  // Depthwise convolutions without a ReLU
  int workspace_values_per_macroblock;
};

// The input is planar B'G'R' from 0 to 255.
struct Network {
  Topology topology{};
  std::vector<float> weights;
};

// Throws Error if `onnx_bytes` are malformed, or are not a network of YuNet's form.
Network import_network(std::string_view onnx_bytes);

}  // namespace cudafilters::facedetect
