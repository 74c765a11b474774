#include "onnx/graph.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <format>
#include <fstream>
#include <protozero/pbf_message.hpp>

#include "core/error.h"
#include "onnx/fields.h"

namespace cudafilters::onnx {
namespace {

using protozero::data_view;
using protozero::pbf_message;
using protozero::pbf_wire_type;

// The limit on each list: a graph's nodes, a node's inputs, a tensor's dimensions and so on.
constexpr size_t kMaxListLength = 4096;
constexpr int64_t kMaxElementCount = kMaxFileBytes / sizeof(float);

// A message whose getters check the wire type, which protozero only asserts.
template <class Field>
class Message {
 public:
  explicit Message(data_view bytes) : reader_(bytes) {}

  bool next() { return reader_.next(); }
  Field get_field() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  data_view read_bytes() {
    check_wire_type(pbf_wire_type::length_delimited);
    return reader_.get_view();
  }
  std::string read_string() { return read_bytes().to_string(); }
  int64_t read_integer() {
    check_wire_type(pbf_wire_type::varint);
    return reader_.get_int64();
  }

  // A repeated field may be packed or not.
  void append_integers(std::vector<int64_t>& values) {
    if (reader_.wire_type() != pbf_wire_type::length_delimited) return values.push_back(read_integer());
    for (const int64_t value : reader_.get_packed_int64()) values.push_back(value);
  }
  void append_float_bytes(std::string& bytes) {
    if (reader_.wire_type() == pbf_wire_type::fixed32) {
      const float value = reader_.get_float();
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      bytes += read_string();
    }
  }

 private:
  void check_wire_type(pbf_wire_type expected) const {
    if (reader_.wire_type() != expected) throw protozero::unknown_pbf_wire_type_exception();
  }

  pbf_message<Field> reader_;
};

void check_list_length(size_t length, const char* item_name) {
  if (length > kMaxListLength) throw Error(std::format("It has more than {} {}", kMaxListLength, item_name));
}

std::pair<std::string, Tensor> parse_tensor(data_view bytes) {
  std::string name;
  std::string data;
  Tensor tensor;
  int64_t data_type = 0;
  for (Message<TensorField> message(bytes); message.next();) {
    switch (message.get_field()) {
      case TensorField::kDims: message.append_integers(tensor.shape); break;
      case TensorField::kDataType: data_type = message.read_integer(); break;
      case TensorField::kName: name = message.read_string(); break;
      case TensorField::kFloatData:
      case TensorField::kRawData: message.append_float_bytes(data); break;
      default: message.skip();
    }
  }
  check_list_length(tensor.shape.size(), "dimensions in a tensor");
  int64_t element_count = 1;
  for (const int64_t size : tensor.shape) {
    if (size < 0 || size > kMaxElementCount || element_count * size > kMaxElementCount) {
      throw Error(std::format("Tensor {} has a dimension of {}; its size must be 0 to {} elements",
                              quote_name(name), size, kMaxElementCount));
    }
    element_count *= size;
  }
  if (data_type != kFloatDataType) return {name, tensor};
  if (data.size() != element_count * sizeof(float)) {
    throw Error(std::format("Tensor {} has {} bytes of data for {} floats", quote_name(name), data.size(),
                            element_count));
  }
  static_assert(std::endian::native == std::endian::little);
  tensor.values.resize(element_count);
  std::ranges::copy(data, reinterpret_cast<char*>(tensor.values.data()));
  return {name, tensor};
}

// Adds an attribute to `node`, or if it is a tensor, assigns it to `constant`.
void parse_attribute(data_view bytes, Node& node, Tensor& constant) {
  std::string name;
  std::string text;
  std::vector<int64_t> integers;
  for (Message<AttributeField> message(bytes); message.next();) {
    switch (message.get_field()) {
      case AttributeField::kName: name = message.read_string(); break;
      case AttributeField::kString: text = message.read_string(); break;
      case AttributeField::kTensor: constant = parse_tensor(message.read_bytes()).second; break;
      case AttributeField::kInteger:
      case AttributeField::kIntegers: message.append_integers(integers); break;
      default: message.skip();
    }
  }
  check_list_length(integers.size(), "integers in an attribute");
  if (!integers.empty()) node.integer_attributes[name] = integers;
  if (!text.empty()) node.string_attributes[name] = text;
}

void parse_node(data_view bytes, Graph& graph) {
  Node node;
  Tensor constant;
  std::string domain;
  for (Message<NodeField> message(bytes); message.next();) {
    switch (message.get_field()) {
      case NodeField::kInput: node.inputs.push_back(message.read_string()); break;
      case NodeField::kOutput: node.outputs.push_back(message.read_string()); break;
      case NodeField::kOpType: node.type = message.read_string(); break;
      case NodeField::kDomain: domain = message.read_string(); break;
      case NodeField::kAttribute: parse_attribute(message.read_bytes(), node, constant); break;
      default: message.skip();
    }
    check_list_length(node.inputs.size() + node.outputs.size() + node.integer_attributes.size() +
                          node.string_attributes.size(),
                      "operands and attributes in a node");
  }
  if (!domain.empty() && domain != "ai.onnx") node.type = domain + "." + node.type;
  if (node.type == "Constant" && node.outputs.size() == 1) {
    graph.constants[node.outputs[0]] = std::move(constant);
  } else {
    graph.nodes.push_back(std::move(node));
  }
}

std::string parse_value_name(data_view bytes) {
  for (Message<ValueInfoField> message(bytes); message.next(); message.skip()) {
    if (message.get_field() == ValueInfoField::kName) return message.read_string();
  }
  return "";
}

Graph parse_graph_message(data_view bytes) {
  Graph graph;
  for (Message<GraphField> message(bytes); message.next();) {
    switch (message.get_field()) {
      case GraphField::kNode: parse_node(message.read_bytes(), graph); break;
      case GraphField::kInitializer: graph.constants.insert(parse_tensor(message.read_bytes())); break;
      case GraphField::kInput: graph.inputs.push_back(parse_value_name(message.read_bytes())); break;
      default: message.skip();
    }
    check_list_length(graph.nodes.size(), "nodes");
    check_list_length(graph.constants.size(), "constants");
    check_list_length(graph.inputs.size(), "inputs");
  }
  std::erase_if(graph.inputs, [&](const std::string& name) { return graph.constants.contains(name); });
  return graph;
}

}  // namespace

Graph parse_graph(std::string_view bytes) {
  constexpr const char* kMalformedMessage = "It is truncated, or is not an ONNX file";
  try {
    data_view graph_bytes;
    bool has_opset = false;
    for (Message<ModelField> message({bytes.data(), bytes.size()}); message.next();) {
      has_opset |= message.get_field() == ModelField::kOpsetImport;
      if (message.get_field() == ModelField::kGraph) {
        graph_bytes = message.read_bytes();
      } else {
        message.skip();
      }
    }
    if (graph_bytes.empty() || !has_opset) throw Error(kMalformedMessage);
    return parse_graph_message(graph_bytes);
  } catch (const protozero::exception&) {
    throw Error(kMalformedMessage);
  }
}

std::string read_file(const std::string& path) {
  std::error_code error;
  // This also rejects a directory, a device or a pipe, whose read could block.
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw Error(error == std::errc::not_supported ? "It is not a regular file" : error.message());
  if (size > kMaxFileBytes) throw Error(std::format("It has {} bytes; the limit is {}", size, kMaxFileBytes));
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size)))
    throw Error(std::generic_category().message(errno));
  return bytes;
}

std::string quote_name(std::string_view name) {
  constexpr size_t kMaxLength = 80;
  std::string printable(name.substr(0, kMaxLength));
  std::ranges::replace_if(printable, [](char code) { return code < ' ' || code > '~'; }, '?');
  return '"' + printable + '"';
}

}  // namespace cudafilters::onnx
