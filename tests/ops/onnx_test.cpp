#include <gmock/gmock.h>

#include <functional>
#include <random>

#include "core/error.h"
#include "ops/facedetect/network.h"
#include "support/face_model.h"

namespace cudafilters::test::onnx_test {
namespace {

using onnx::Graph;
using testing::HasSubstr;

// Returns an empty string if `bytes` are a valid model.
std::string get_import_error(std::string_view bytes) {
  try {
    facedetect::import_network(bytes);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

onnx::Node& find_node(Graph& graph, const char* type) {
  return *std::ranges::find(graph.nodes, type, &onnx::Node::type);
}
onnx::Tensor& get_stem_weights(Graph& graph) { return graph.constants[graph.nodes[0].inputs[1]]; }

TEST(OnnxReader, ReportsATruncatedFile) {
  const std::string bytes = serialize_graph(make_random_face_graph());
  ASSERT_EQ(get_import_error(bytes), "");
  for (size_t size = 0; size < bytes.size(); size += size < 16 || size + 256 > bytes.size() ? 1 : 97)
    ASSERT_THAT(get_import_error(std::string_view(bytes).substr(0, size)), HasSubstr("truncated")) << size;
}

TEST(OnnxReader, NamesTheCauseOfAnUnsupportedGraph) {
  const std::pair<const char*, std::function<void(Graph&)>> cases[] = {
      {"operator \"LSTM?\" is not supported", [](Graph& graph) { graph.nodes[1].type = "LSTM\xff"; }},
      {"dimension of 1099511627776",
       [](Graph& graph) { get_stem_weights(graph).shape[0] = int64_t{1} << 40; }},
      {"dimension of -6", [](Graph& graph) { get_stem_weights(graph).shape[0] = -6; }},
      {"644 bytes of data for 162 floats", [](Graph& graph) { get_stem_weights(graph).values.pop_back(); }},
      {"NaN", [](Graph& graph) { get_stem_weights(graph).values[5] = NAN; }},
      {"65 channels; the limit is 64",
       [](Graph& graph) { get_stem_weights(graph) = {{65, 3, 3, 3}, std::vector<float>(size_t{65} * 27)}; }},
      {"1 channels instead of 3",
       [](Graph& graph) { get_stem_weights(graph) = {{6, 1, 3, 3}, std::vector<float>(54)}; }},
      {"3×3 dense convolution", [](Graph& graph) { get_stem_weights(graph).shape = {6, 3, 9, 1}; }},
      {"needs constant floats as input 2", [](Graph& graph) { graph.nodes[0].inputs.pop_back(); }},
      {"unsupported value of dilations",
       [](Graph& graph) { graph.nodes[0].integer_attributes["dilations"] = {2, 2}; }},
      {"unsupported value of kernel_shape",
       [](Graph& graph) { find_node(graph, "MaxPool").integer_attributes["kernel_shape"] = {3, 3}; }},
      {"mode=nearest", [](Graph& graph) { find_node(graph, "Resize").string_attributes["mode"] = "linear"; }},
      {"must double", [](Graph& graph) { graph.constants["scales"].values[3] = 3; }},
      {"differ in size",
       [](Graph& graph) { find_node(graph, "Add").inputs[1] = find_node(graph, "Resize").inputs[0]; }},
      {"a cycle", [](Graph& graph) { graph.nodes[2].inputs[0] = graph.nodes[4].outputs[0]; }},
      {"\"bbox_32\" must be the output of a Reshape node", [](Graph& graph) { graph.nodes.pop_back(); }},
      {"2 inputs", [](Graph& graph) { graph.inputs.emplace_back("mask"); }},
      {"more than 4096 nodes", [](Graph& graph) { graph.nodes.resize(5000, {.type = "Relu"}); }},
  };
  for (const auto& [expected_text, modify] : cases) {
    Graph graph = make_random_face_graph();
    modify(graph);
    EXPECT_THAT(get_import_error(serialize_graph(graph)), HasSubstr(expected_text));
  }
}

// tools/fuzz searches much further.
TEST(OnnxReader, ThrowsOnlyErrorForCorruptBytes) {
  const std::string original = serialize_graph(make_random_face_graph());
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed): the test is reproducible
  int error_count = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string bytes = original;
    // The nodes precede the weights.
    bytes[generator() % 8000] = static_cast<char>(generator());
    error_count += get_import_error(bytes).empty() ? 0 : 1;
  }
  EXPECT_GT(error_count, 300);
}

TEST(OnnxReader, ReadsOnlyRegularFiles) {
  EXPECT_THAT([] { onnx::read_file("/dev/zero"); },
              testing::ThrowsMessage<Error>(HasSubstr("not a regular file")));
  EXPECT_THAT([] { onnx::read_file("/"); }, testing::ThrowsMessage<Error>(HasSubstr("directory")));
}

}  // namespace
}  // namespace cudafilters::test::onnx_test
