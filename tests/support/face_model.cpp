#include "support/face_model.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <protozero/pbf_builder.hpp>

#include "core/error.h"
#include "onnx/fields.h"
#include "support/patterns.h"

namespace cudafilters::test {
namespace {

class GraphBuilder {
 public:
  struct Value {
    std::string name;
    int channel_count;
  };

  explicit GraphBuilder(int seed) : seed_(seed) { graph_.inputs = {"input"}; }

  // An empty `output` gets a unique name.
  Value add_node(onnx::Node node, const Value& input, const std::string& output = "") {
    node.inputs.insert(node.inputs.begin(), input.name);
    node.outputs = {output.empty() ? node.type + std::to_string(graph_.nodes.size()) : output};
    graph_.nodes.push_back(node);
    return {node.outputs[0], input.channel_count};
  }

  // With a `gain` of 1, the output has about the magnitude of the input.
  Value add_convolution(const Value& input, int channel_count, int size, int stride, int group_count,
                        double gain, double bias = 0) {
    const int group_size = input.channel_count / group_count;
    const double amplitude = gain * std::sqrt(3.0 / (group_size * size * size));
    const onnx::Node node{.type = "Conv",
                          .inputs = {add_constant({channel_count, group_size, size, size}, 0, amplitude),
                                     add_constant({channel_count}, bias, 0.1)},
                          .integer_attributes = {{"group", {group_count}},
                                                 {"pads", std::vector<int64_t>(4, size / 2)},
                                                 {"strides", {stride, stride}}}};
    return {add_node(node, input).name, channel_count};
  }

  Value add_separable_convolution(const Value& input, int channel_count, double gain, double bias = 0) {
    return add_convolution(add_convolution(input, channel_count, 1, 1, 1, 1), channel_count, 3, 1,
                           channel_count, gain, bias);
  }

  Value add_relu(const Value& input) { return add_node({.type = "Relu"}, input); }
  Value add_unit(const Value& input, int channel_count) {
    return add_relu(add_separable_convolution(input, channel_count, 1.3));
  }

  Value add_pooling(const Value& input) {
    return add_node(
        {.type = "MaxPool", .integer_attributes = {{"kernel_shape", {2, 2}}, {"strides", {2, 2}}}}, input);
  }

  Value add_upsampled_sum(const Value& fine, const Value& coarse) {
    graph_.constants["scales"] = {{4}, {1, 1, 2, 2}};
    const Value upsampled = add_node(
        {.type = "Resize",
         .inputs = {"", "scales"},
         .string_attributes = {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}}},
        coarse);
    return add_node({.type = "Add", .inputs = {upsampled.name}}, fine);
  }

  void add_head(const Value& input, int stride) {
    const auto add_output = [&](int channel_count, double gain, double bias, const std::string& name) {
      const Value transposed = add_node({.type = "Transpose", .integer_attributes = {{"perm", {0, 2, 3, 1}}}},
                                        add_separable_convolution(input, channel_count, gain, bias));
      return add_node({.type = "Reshape"}, transposed, name);
    };
    const std::string suffix = std::to_string(stride);
    for (const char* prefix : {"cls_", "obj_"})
      add_node({.type = "Sigmoid"}, add_output(1, 1, 0, ""), prefix + suffix);
    add_output(4, 0.2, 0.7, "bbox_" + suffix);
  }

  const onnx::Graph& get_graph() const { return graph_; }

 private:
  std::string add_constant(const std::vector<int64_t>& shape, double mean, double amplitude) {
    const int index = static_cast<int>(graph_.constants.size());
    int64_t count = 1;
    for (const int64_t size : shape) count *= size;
    onnx::Tensor tensor{shape, {}};
    for (int i = 0; i < count; ++i)
      tensor.values.push_back(mean + amplitude * (2 * hash_noise(i, index, seed_) - 1));
    return graph_.constants.emplace("constant" + std::to_string(index), tensor).first->first;
  }

  int seed_;
  onnx::Graph graph_;
};

std::string serialize_node(const onnx::Node& node) {
  using onnx::AttributeField;
  using onnx::NodeField;
  std::string bytes;
  protozero::pbf_builder<NodeField> message(bytes);
  message.add_string(NodeField::kOpType, node.type);
  for (const std::string& name : node.inputs) message.add_string(NodeField::kInput, name);
  for (const std::string& name : node.outputs) message.add_string(NodeField::kOutput, name);
  for (const auto& [name, values] : node.integer_attributes) {
    protozero::pbf_builder<AttributeField> attribute(message, NodeField::kAttribute);
    attribute.add_string(AttributeField::kName, name);
    attribute.add_packed_int64(AttributeField::kIntegers, values.begin(), values.end());
  }
  for (const auto& [name, text] : node.string_attributes) {
    protozero::pbf_builder<AttributeField> attribute(message, NodeField::kAttribute);
    attribute.add_string(AttributeField::kName, name);
    attribute.add_string(AttributeField::kString, text);
  }
  return bytes;
}

}  // namespace

onnx::Graph make_random_face_graph(int seed) {
  GraphBuilder builder(seed);
  const auto stem = builder.add_relu(builder.add_convolution({"input", 3}, 6, 3, 2, 1, 1.0 / 128));
  const auto stride4 = builder.add_unit(builder.add_pooling(builder.add_unit(stem, 8)), 12);
  const auto stride8 = builder.add_unit(builder.add_pooling(stride4), 24);
  const auto stride16 = builder.add_unit(builder.add_pooling(stride8), 64);
  const auto stride32 = builder.add_unit(builder.add_unit(builder.add_pooling(stride16), 40), 64);
  const auto merged16 = builder.add_unit(builder.add_upsampled_sum(stride16, stride32), 24);
  builder.add_head(builder.add_unit(builder.add_upsampled_sum(stride8, merged16), 20), 8);
  builder.add_head(merged16, 16);
  builder.add_head(stride32, 32);
  return builder.get_graph();
}

std::string serialize_graph(const onnx::Graph& graph) {
  using namespace onnx;
  std::string bytes;
  protozero::pbf_builder<ModelField> model(bytes);
  {
    protozero::pbf_builder<GraphField> message(model, ModelField::kGraph);
    for (const Node& node : graph.nodes) message.add_message(GraphField::kNode, serialize_node(node));
    for (const auto& [name, tensor] : graph.constants) {
      protozero::pbf_builder<TensorField> initializer(message, GraphField::kInitializer);
      initializer.add_string(TensorField::kName, name);
      initializer.add_int32(TensorField::kDataType, kFloatDataType);
      for (const int64_t size : tensor.shape) initializer.add_int64(TensorField::kDims, size);
      initializer.add_packed_float(TensorField::kFloatData, tensor.values.begin(), tensor.values.end());
    }
    for (const std::string& name : graph.inputs)
      protozero::pbf_builder<ValueInfoField>(message, GraphField::kInput)
          .add_string(ValueInfoField::kName, name);
  }
  protozero::pbf_builder<OpsetField>(model, ModelField::kOpsetImport).add_int64(OpsetField::kVersion, 11);
  return bytes;
}

DefaultFaceModel::DefaultFaceModel()
    : data_directory_(std::filesystem::temp_directory_path() / "cudafilters-XXXXXX") {
  if (mkdtemp(data_directory_.data()) == nullptr) throw Error("Could not create " + data_directory_);
  std::filesystem::create_directory(data_directory_ + "/cudafilters");
  std::ofstream(data_directory_ + "/cudafilters/yunet_n_dynamic.onnx")
      << serialize_graph(make_random_face_graph());
  setenv("XDG_DATA_HOME", data_directory_.c_str(), 1);
}

DefaultFaceModel::~DefaultFaceModel() {
  std::error_code ignored_error;
  std::filesystem::remove_all(data_directory_, ignored_error);
}

}  // namespace cudafilters::test
