#include "ops/facedetect/network.h"

#include <algorithm>
#include <bit>
#include <format>
#include <set>
#include <span>

#include "core/error.h"
#include "onnx/graph.h"
#include "ops/facedetect/schedule.h"

namespace cudafilters::facedetect {
namespace {

using Integers = std::vector<int64_t>;
using onnx::Node;
using onnx::quote_name;

constexpr int kTapCount = 9;
constexpr int kImagePlaneCount = 3;

std::string describe_node(const Node& node) {
  return std::format("The {} node with output {}", node.type, quote_name(node.outputs[0]));
}

// An absent attribute has `default_value`.
void check_attribute(const Node& node, const char* name, const Integers& expected,
                     const Integers& default_value) {
  const auto found = node.integer_attributes.find(name);
  if ((found == node.integer_attributes.end() ? default_value : found->second) != expected)
    throw Error(std::format("{} has an unsupported value of {}", describe_node(node), name));
}

void check_attribute(const Node& node, const char* name, const char* expected, const char* default_value) {
  const auto found = node.string_attributes.find(name);
  if ((found == node.string_attributes.end() ? default_value : found->second) != expected)
    throw Error(std::format("{} must have {}={}", describe_node(node), name, expected));
}

// Checks the attributes that Conv and MaxPool share.
void check_window(const Node& node, int64_t stride, int64_t padding) {
  check_attribute(node, "strides", {stride, stride}, {1, 1});
  check_attribute(node, "pads", Integers(4, padding), Integers(4, 0));
  check_attribute(node, "dilations", {1, 1}, {1, 1});
  check_attribute(node, "auto_pad", "NOTSET", "NOTSET");
}

int get_padded_channel_count(int count) {
  return max(static_cast<int>(std::bit_ceil(static_cast<unsigned>(count))), kMinChannelCount);
}

struct Convolution {
  std::string input;
  int output_count;
  std::span<const float> biases, taps;  // `taps` is [output channel][tap]

  int get_taps_per_output() const { return static_cast<int>(taps.size()) / output_count; }
};

// Matches the graph against YuNet's form, from the outputs to the input. Nodes that the scores and boxes do
// not depend on, such as those of the landmarks, are ignored.
class Importer {
 public:
  explicit Importer(const onnx::Graph& graph) : graph_(graph) {
    static const std::set<std::string> supported_types = {"Add",     "Concat",  "Conv",      "Gather",
                                                          "MaxPool", "Relu",    "Reshape",   "Resize",
                                                          "Shape",   "Sigmoid", "Transpose", "Unsqueeze"};
    for (const Node& node : graph.nodes) {
      if (!supported_types.contains(node.type))
        throw Error(std::format("The operator {} is not supported", quote_name(node.type)));
      if (node.inputs.empty() || node.outputs.size() != 1)
        throw Error(std::format("A {} node must have an input and exactly one output", node.type));
      producers_[node.outputs[0]] = &node;
    }
    if (graph.inputs.size() != 1)
      throw Error(std::format("It has {} inputs instead of 1", graph.inputs.size()));
    for (int i = 0; i < kHeadCount; ++i) heads_[i] = import_head(kMacroblockShift - kHeadCount + 1 + i);
  }

  const std::vector<Layer>& get_layers() const { return layers_; }
  std::span<const Term> get_heads() const { return heads_; }
  const std::vector<float>& get_weights() const { return weights_; }

 private:
  struct ImportedTerm {
    Term term;
    int channel_count, shift;
  };

  bool is_output_of(const std::string& name, const char* type) const {
    return producers_.contains(name) && producers_.at(name)->type == type;
  }

  const Node& get_producer(const std::string& name, const char* type) const {
    if (!is_output_of(name, type))
      throw Error(
          std::format("It is not a YuNet: {} must be the output of a {} node", quote_name(name), type));
    return *producers_.at(name);
  }

  const onnx::Tensor& get_constant(const Node& node, size_t input_index) const {
    const auto found = input_index < node.inputs.size() ? graph_.constants.find(node.inputs[input_index])
                                                        : graph_.constants.end();
    if (found == graph_.constants.end() || found->second.values.empty())
      throw Error(std::format("{} needs constant floats as input {}", describe_node(node), input_index));
    constexpr float kMaxHalf = 65504;
    if (!std::ranges::all_of(found->second.values, [](float value) { return std::abs(value) <= kMaxHalf; }))
      throw Error(
          std::format("Tensor {} has a value that is NaN or beyond ±{}", quote_name(found->first), kMaxHalf));
    return found->second;
  }

  Convolution get_convolution(const std::string& name, int size, int stride, bool is_depthwise) const {
    const Node& node = get_producer(name, "Conv");
    const onnx::Tensor& taps = get_constant(node, 1);
    const Integers& shape = taps.shape;
    if (shape.size() != 4 || shape[2] != size || shape[3] != size || (is_depthwise && shape[1] != 1)) {
      throw Error(std::format("{0} must be a {1}×{1} {2} convolution", describe_node(node), size,
                              is_depthwise ? "depthwise" : "dense"));
    }
    if (max(shape[0], shape[1]) > kMaxChannelCount) {
      throw Error(std::format("{} has {} channels; the limit is {}", describe_node(node),
                              max(shape[0], shape[1]), kMaxChannelCount));
    }
    check_window(node, stride, size / 2);
    check_attribute(node, "group", {is_depthwise ? shape[0] : 1}, {1});
    const onnx::Tensor& biases = get_constant(node, 2);
    check_channel_count(name, static_cast<int>(biases.values.size()), static_cast<int>(shape[0]));
    return {node.inputs[0], static_cast<int>(shape[0]), biases.values, taps.values};
  }

  static void check_channel_count(const std::string& name, int count, int expected) {
    if (count != expected)
      throw Error(
          std::format("An operand of {} has {} channels instead of {}", quote_name(name), count, expected));
  }

  // Appends the biases and taps of `parts`, whose outputs are concatenated. Returns their offset.
  int append_weights(std::span<const Convolution> parts, int channel_count, int taps_per_output,
                     bool is_tap_major) {
    const int offset = static_cast<int>(weights_.size());
    weights_.resize(offset + channel_count * (1 + taps_per_output));
    int channel = 0;
    for (const Convolution& part : parts) {
      for (int output = 0; output < part.output_count; ++output, ++channel) {
        weights_[offset + channel] = part.biases[output];
        for (int tap = 0; tap < part.get_taps_per_output(); ++tap) {
          const int index = is_tap_major ? tap * channel_count + channel : channel * taps_per_output + tap;
          weights_[offset + channel_count + index] = part.taps[output * part.get_taps_per_output() + tap];
        }
      }
    }
    return offset;
  }

  // Returns the 1×1 convolution whose output `depthwise` reads.
  Convolution get_pointwise(const Convolution& depthwise) const {
    const Convolution pointwise = get_convolution(depthwise.input, 1, 1, false);
    check_channel_count(depthwise.input, pointwise.output_count, depthwise.output_count);
    return pointwise;
  }

  ImportedTerm import_stem(const std::string& name) {
    const Convolution stem = get_convolution(name, 3, 2, false);
    check_channel_count(name, stem.get_taps_per_output() / kTapCount, kImagePlaneCount);
    const int offset = append_weights({&stem, 1}, get_padded_channel_count(stem.output_count),
                                      stem.get_taps_per_output(), true);
    return {{Term::Kind::kStem, -1, offset}, stem.output_count, 1};
  }

  ImportedTerm import_term(std::string name) {
    Term::Kind kind = Term::Kind::kDepthwise;
    if (is_output_of(name, "MaxPool")) {
      const Node& node = get_producer(name, "MaxPool");
      check_window(node, 2, 0);
      check_attribute(node, "kernel_shape", {2, 2}, Integers());
      kind = Term::Kind::kPooled;
      name = node.inputs[0];
    } else if (is_output_of(name, "Resize")) {
      const Node& node = get_producer(name, "Resize");
      check_attribute(node, "mode", "nearest", "nearest");
      check_attribute(node, "coordinate_transformation_mode", "asymmetric", "half_pixel");
      check_attribute(node, "nearest_mode", "floor", "round_prefer_floor");
      if (get_constant(node, 2).values != std::vector<float>{1, 1, 2, 2})
        throw Error(describe_node(node) + " must double the width and the height");
      kind = Term::Kind::kUpsampled;
      name = node.inputs[0];
    }
    name = get_producer(name, "Relu").inputs[0];
    if (kind == Term::Kind::kDepthwise && get_producer(name, "Conv").inputs[0] == graph_.inputs[0])
      return import_stem(name);

    const Convolution depthwise = get_convolution(name, 3, 1, true);
    const Convolution pointwise = get_pointwise(depthwise);
    if (!layer_indices_.contains(depthwise.input)) {
      const int index = import_layer({&pointwise, 1});
      layer_indices_[depthwise.input] = index;
    }
    const int source = layer_indices_[depthwise.input];
    const int shift =
        layers_[source].shift + (kind == Term::Kind::kPooled) - (kind == Term::Kind::kUpsampled);
    if (shift < 1 || shift > kMacroblockShift)
      throw Error(std::format("The stride after {} must be 2 to {}", quote_name(name), kMacroblockSize));
    return {{kind, source,
             append_weights({&depthwise, 1}, layers_[source].output_channel_count, kTapCount, true)},
            depthwise.output_count,
            shift};
  }

  // `parts` are 1×1 convolutions of one tensor. Returns the index of the layer that concatenates their
  // outputs.
  int import_layer(std::span<const Convolution> parts) {
    // This also ends the recursion in a cyclic graph.
    if (++started_layer_count_ > kMaxLayerCount)
      throw Error(std::format("It has more than {} layers, or a cycle", kMaxLayerCount));
    const std::string& input = parts[0].input;
    const std::vector<std::string> summands =
        is_output_of(input, "Add") ? get_producer(input, "Add").inputs : std::vector{input};
    Layer layer{};
    if (summands.size() > std::size(layer.terms))
      throw Error(quote_name(input) + " has more than 2 summands");
    for (const std::string& summand : summands) {
      const ImportedTerm imported = import_term(summand);
      for (const Convolution& part : parts)
        check_channel_count(input, imported.channel_count, part.get_taps_per_output());
      if (layer.term_count > 0 && layer.shift != imported.shift)
        throw Error(std::format("The summands of {} differ in size", quote_name(input)));
      layer.terms[layer.term_count++] = imported.term;
      layer.shift = imported.shift;
    }
    int output_count = 0;
    for (const Convolution& part : parts) output_count += part.output_count;
    layer.input_channel_count = get_padded_channel_count(parts[0].get_taps_per_output());
    layer.output_channel_count = get_padded_channel_count(output_count);
    layer.weight_offset = append_weights(parts, layer.output_channel_count, layer.input_channel_count, false);
    layers_.push_back(layer);
    return static_cast<int>(layers_.size()) - 1;
  }

  // Joins the outputs cls_N, obj_N and bbox_N, where N is 2^shift, in the order of HeadChannel.
  Term import_head(int shift) {
    std::vector<Convolution> depthwise_parts;
    std::vector<Convolution> pointwise_parts;
    for (const std::string_view prefix : {"cls", "obj", "bbox"}) {
      const std::string output = std::format("{}_{}", prefix, 1 << shift);
      const bool is_box = prefix == "bbox";
      const Node& reshape =
          get_producer(is_box ? output : get_producer(output, "Sigmoid").inputs[0], "Reshape");
      const Node& transpose = get_producer(reshape.inputs[0], "Transpose");
      check_attribute(transpose, "perm", {0, 2, 3, 1}, Integers());
      depthwise_parts.push_back(get_convolution(transpose.inputs[0], 3, 1, true));
      check_channel_count(output, depthwise_parts.back().output_count,
                          is_box ? kHeadChannelCount - kCenterX : 1);
      pointwise_parts.push_back(get_pointwise(depthwise_parts.back()));
      if (pointwise_parts.back().input != pointwise_parts[0].input)
        throw Error(std::format("{} must have the same input as cls_{}", output, 1 << shift));
    }
    const int source = import_layer(pointwise_parts);
    if (layers_[source].shift != shift)
      throw Error(std::format("cls_{} has a stride of {}", 1 << shift, 1 << layers_[source].shift));
    return {Term::Kind::kDepthwise, source,
            append_weights(depthwise_parts, kMinChannelCount, kTapCount, true)};
  }

  const onnx::Graph& graph_;
  std::map<std::string, const Node*> producers_;
  std::map<std::string, int> layer_indices_;  // By the name of the layer's output
  int started_layer_count_ = 0;
  std::vector<Layer> layers_;  // Each follows its sources
  Term heads_[kHeadCount] = {};
  std::vector<float> weights_;
};

}  // namespace

Network import_network(std::string_view onnx_bytes) {
  const onnx::Graph graph = onnx::parse_graph(onnx_bytes);
  const Importer importer(graph);
  Network network{schedule_layers(importer.get_layers(), importer.get_heads()), importer.get_weights()};
  // Subnormal products are slow on many CPUs.
  constexpr float kMinMagnitude = 1e-12F;
  std::ranges::replace_if(
      network.weights, [](float weight) { return std::abs(weight) < kMinMagnitude; }, 0.0F);
  return network;
}

}  // namespace cudafilters::facedetect
