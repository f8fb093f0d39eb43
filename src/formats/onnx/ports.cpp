#include "formats/onnx/ports.h"

#include <algorithm>

#include "base/fail.h"
#include "formats/onnx/sequences.h"
#include "ops/sequence.h"

namespace ferrule::onnx {
namespace {

using Kind = ValueInfoProto::Kind;

Port tensor_port(const ValueInfoProto& info, DataType type) {
  require(!info.shape || info.shape->size() <= kMaxRank, "it has more than ", kMaxRank, " axes");
  return {std::string(info.name), type, info.shape};
}

/// The keys of the ZipMap that makes `name`; no tensor if another operator does.
Tensor keys_of(std::string_view name, const GraphProto& graph) {
  // Each node comes after those that it reads, so one sweep follows a chain of Identity nodes.
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->outputs.empty() || node->outputs[0] != name || node->inputs.empty()) continue;
    for (const AttributeProto& labels : node->attributes) {
      if (node->op == "ai.onnx.ml.ZipMap" && list_in(labels).size() > 0) return list_in(labels);
    }
    if (node->op != "Identity") break;
    name = node->inputs[0];
  }
  return {};
}

}  // namespace

Port input_port(const ValueInfoProto& info) {
  try {
    require(info.kind == Kind::Tensor, "only tensors are supported, not sequences, maps or optionals");
    return tensor_port(info, data_type(info.type_code));
  } catch (const Error& error) {
    fail("input '", info.name, "': ", error.what());
  }
}

Port output_port(const ValueInfoProto& info, const GraphProto& graph) {
  try {
    // An output need not declare its type, which then follows from the graph.
    const DataType type = info.type_code == 0 ? DataType::Float32 : data_type(info.type_code);
    if (const Tensor keys = keys_of(info.name, graph))
      return {std::string(info.name), type, {{{}, {keys.size()}}}, {}, keys};
    if (info.kind == Kind::Sequence) return {std::string(info.name), DataType::Sequence, std::vector<Axis>(1), type};
    require(info.kind != Kind::Maps && info.kind != Kind::Other,
            "only tensors, sequences of tensors and the maps of a ZipMap are supported");
    return tensor_port(info, type);
  } catch (const Error& error) {
    fail("output '", info.name, "': ", error.what());
  }
}

Value* output_value(Graph& graph, const Binding& result) {
  require(result.kind != Binding::Kind::Nothing, "an empty optional is not supported");
  if (result.narrow) fail("the element type ", type_name(result.narrow->code), " is not supported");
  if (!result.is_sequence()) return result.values[0];
  if (result.kind == Binding::Kind::Packed) return graph.add(MakeSequence{}, result.values);
  // The items of a list may differ in rank, so each is packed by itself.
  Values items;
  for (Value* item : result.values) {
    items.push_back(graph.add(MakeSequence{}, packed(graph, list_of(item->type, {item}), item->shape).values));
  }
  return Term(graph, graph.add(MakeSequence{}, packed(graph, list_of(result.item_type), {}).values)).concat(0, items);
}

}  // namespace ferrule::onnx
