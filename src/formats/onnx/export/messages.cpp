#include "formats/onnx/export/messages.h"

#include <protozero/pbf_writer.hpp>

#include "base/fail.h"
#include "formats/onnx/file/proto.h"
#include "tensor/elements.h"

namespace ferrule::onnx::writing {
namespace {

using protozero::pbf_writer;

// The numbers of the fields, from onnx.proto.
enum ModelField { kIrVersion = 1, kProducer = 2, kDescription = 6, kGraph = 7, kOpset = 8, kMetadata = 14 };
enum GraphField { kNode = 1, kGraphName = 2, kInitializer = 5, kGraphInput = 11, kGraphOutput = 12 };
enum NodeField {
  kNodeInput = 1,
  kNodeOutput = 2,
  kNodeName = 3,
  kOpType = 4,
  kAttribute = 5,
  kDomain = 7,
  kNodeMetadata = 9
};
enum AttributeField { kName = 1, kFloat = 2, kInt = 3, kString = 4, kBody = 6, kInts = 8, kStrings = 9, kKind = 20 };
enum TensorField { kDims = 1, kDataType = 2, kTensorName = 8, kRawData = 9 };
/// ValueInfoProto, TypeProto and the messages in that, and those that pair a key with a value.
enum PairField { kFirst = 1, kSecond = 2 };

/// TFLite's converter joins the names of all the nodes that it has fused.
constexpr size_t kLongestName = 96;

void add_text(pbf_writer& message, uint32_t field, std::string_view words) {
  message.add_bytes(field, words.empty() ? "" : words.data(), words.size());
}

void add_value_info(std::string& graph, GraphField field, const Port& port) {
  std::string shape;
  for (const Axis& axis : port.shape.value_or(std::vector<Axis>())) {
    std::string dimension;
    pbf_writer size(dimension);
    if (axis.size != Axis::kFree) size.add_int64(kFirst, axis.size);
    if (axis.size == Axis::kFree && !axis.name.empty()) add_text(size, kSecond, axis.name);
    pbf_writer(shape).add_message(kFirst, dimension);
  }
  pbf_writer parent(graph);
  pbf_writer info(parent, field);
  add_text(info, kFirst, port.name);
  pbf_writer type(info, kSecond);
  pbf_writer tensor(type, kFirst);
  tensor.add_int64(kFirst, type_code(port.type.data_type()));
  if (port.shape) tensor.add_message(kSecond, shape);
}

}  // namespace

void append_field(std::string& message, const Field& field) {
  pbf_writer out(message);
  switch (field.encoding) {
    case Field::Encoding::Varint: return out.add_uint64(field.number, field.bits);
    case Field::Encoding::Fixed32: return out.add_fixed32(field.number, static_cast<uint32_t>(field.bits));
    case Field::Encoding::Fixed64: return out.add_fixed64(field.number, field.bits);
    case Field::Encoding::Bytes: return add_text(out, field.number, field.payload);
  }
}

std::string FileState::claim(std::string_view wanted) {
  const std::string_view stem = wanted.size() > kLongestName ? wanted.substr(0, wanted.find(';')) : wanted;
  std::string name(stem);
  for (size_t number = names.size(); name.empty() || !names.insert(name).second; ++number)
    name = text(stem, "_", number);
  return name;
}

Wire GraphWriter::add_input(const Port& port) {
  add_value_info(fields_, kGraphInput, port);
  return {port.name, port.type.data_type()};
}

void GraphWriter::add_output(const Port& port, const Wire& wire) {
  if (wire.name != port.name) write_node("Identity", {wire}, {}, {{port.name}});
  add_value_info(fields_, kGraphOutput, port);
}

Wire GraphWriter::constant(const Tensor& tensor, std::string_view name) {
  Wire wire{file.claim(name), tensor.data_type()};
  if (bit_width(wire.type) == 4) need_opset(21);
  // A view of 4-bit numbers may start in the middle of a byte.
  const Tensor dense = bit_width(wire.type) == 4 ? tensor.clone() : tensor.contiguous();
  require(fields_.size() + dense.byte_size() < INT32_MAX,
          "the weights take more than the 2 GB that an ONNX file holds");
  pbf_writer graph(fields_);
  pbf_writer message(graph, kInitializer);
  for (const int64_t size : dense.shape()) message.add_int64(kDims, size);
  message.add_int64(kDataType, type_code(wire.type));
  add_text(message, kTensorName, wire.name);
  add_text(message, kRawData, {dense.data<const char>(), dense.byte_size()});
  return wire;
}

Wire GraphWriter::shared_constant(const Tensor& tensor, std::string_view name) {
  const std::string_view bytes(tensor.data<const char>(), tensor.byte_size());
  Wire& wire = shared_[text(tensor.data_type(), tensor.shape()).append(bytes)];
  if (!wire) wire = constant(tensor, name);
  return wire;
}

Wire GraphWriter::scalar(DataType type, double number) { return constant(tensor_of_reals(type, {}, {number})); }

Wire GraphWriter::ints(const Ints& numbers) {
  return constant(tensor_of_integers(DataType::Int64, {std::ssize(numbers)}, numbers));
}

Wire GraphWriter::add(std::string_view op, const Wires& inputs, const Attributes& attributes,
                      std::optional<DataType> type) {
  return add_node(op, inputs, attributes, {type.value_or(inputs[0].type)})[0];
}

Wires GraphWriter::add_node(std::string_view op, const Wires& inputs, const Attributes& attributes,
                            const std::vector<DataType>& types) {
  Wires outputs;
  for (const DataType type : types) outputs.push_back({file.claim(text(label, "/", op)), type});
  write_node(op, inputs, attributes, outputs);
  return outputs;
}

Wire GraphWriter::cast(const Wire& wire, DataType type) {
  return !wire || wire.type == type ? wire : add("Cast", {wire}, {{"to", type_code(type)}}, type);
}

void GraphWriter::write_node(std::string_view op, const Wires& inputs, const Attributes& attributes,
                             const Wires& outputs) {
  pbf_writer graph(fields_);
  pbf_writer node(graph, kNode);
  size_t count = inputs.size();
  while (count > 0 && !inputs[count - 1]) --count;
  for (size_t k = 0; k < count; ++k) add_text(node, kNodeInput, inputs[k].name);
  for (const Wire& output : outputs) add_text(node, kNodeOutput, output.name);
  add_text(node, kNodeName, outputs[0].name);
  const size_t dot = op.rfind('.');
  add_text(node, kOpType, op.substr(dot + 1));
  if (dot != std::string_view::npos) add_text(node, kDomain, op.substr(0, dot));
  if (allows_int8_input && (op == "MatMul" || op == "Gemm")) {
    need_opset(21);
    pbf_writer entry(node, kNodeMetadata);
    add_text(entry, kFirst, kAccuracyLevel);
    add_text(entry, kSecond, kInt8Level);
  }
  for (const auto& [name, value] : attributes) {
    const auto* integers = std::get_if<Ints>(&value);
    if (integers && integers->empty()) continue;  // An empty list stands for the default.
    pbf_writer attribute(node, kAttribute);
    add_text(attribute, kName, name);
    AttributeType kind = AttributeType::Ints;
    if (integers) {
      for (const int64_t item : *integers) attribute.add_int64(kInts, item);
    } else if (const auto* integer = std::get_if<int64_t>(&value)) {
      kind = AttributeType::Int;
      attribute.add_int64(kInt, *integer);
    } else if (const auto* real = std::get_if<float>(&value)) {
      kind = AttributeType::Float;
      attribute.add_float(kFloat, *real);
    } else if (const auto* string = std::get_if<std::string_view>(&value)) {
      kind = AttributeType::String;
      add_text(attribute, kString, *string);
    } else if (const auto* body = std::get_if<const GraphWriter*>(&value)) {
      kind = AttributeType::Graph;
      attribute.add_message(kBody, (*body)->graph_bytes());
    } else {
      kind = AttributeType::Strings;
      for (const std::string_view item : std::get<Names>(value)) add_text(attribute, kStrings, item);
    }
    attribute.add_int64(kKind, static_cast<int64_t>(kind));
  }
}

std::string GraphWriter::graph_bytes() const {
  std::string bytes = fields_;
  pbf_writer(bytes).add_string(kGraphName, "graph");
  return bytes;
}

std::string GraphWriter::model_bytes(const Metadata& metadata) const {
  std::string bytes;
  pbf_writer model(bytes);
  // The oldest version of the format that has the opset.
  model.add_int64(kIrVersion, file.opset >= 21 ? 10 : file.opset >= 19 ? 9 : 8);
  model.add_string(kProducer, "ferrule");
  pbf_writer(model, kOpset).add_int64(kSecond, file.opset);
  for (const auto& [key, value] : metadata) {
    const bool is_text = value.find('\0') == std::string::npos;
    if (key == "description") {
      add_text(model, kDescription, value);
    } else if (is_text && key != "producer") {
      pbf_writer entry(model, kMetadata);
      add_text(entry, kFirst, key);
      add_text(entry, kSecond, value);
    }
  }
  model.add_message(kGraph, graph_bytes());
  return bytes;
}

}  // namespace ferrule::onnx::writing
