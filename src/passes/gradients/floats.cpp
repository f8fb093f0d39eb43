#include <algorithm>

#include "ferrule/ops/normalization.h"
#include "ferrule/ops/reshaping.h"
#include "ops/compose.h"
#include "passes/gradients/gradient.h"
#include "passes/match.h"
#include "passes/rewrite.h"
#include "passes/rules.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

/// Whether the range of the node's quantised result may stand for a clamp that a converter has dropped.
bool may_hide_activation(const Node& node) {
  if (!is_quantized(node.output()->type) || !is_uniform(node.output()->type)) return false;
  if (node.as<Cast>()) return !is_quantized(node.input(0)->type) && !produced_by<Softmax>(node.input(0));
  return passes::is_product(node) || node.as<Binary>() || node.as<Unary>();
}

Unary saturation_of(const ElementType& type) {
  const auto real = [&](int64_t stored) { return scale_of(type) * static_cast<float>(stored - zero_point_of(type)); };
  const IntegerRange range = range_of(type.data_type());
  return {UnaryKind::Clamp, real(range.lowest), real(range.highest)};
}

}  // namespace

ElementType widened_type(const ElementType& type) {
  return is_real(type) && type != DataType::Float64 ? DataType::Float32 : type;
}

void compute_in_floats(Graph& graph, const Values& sources) {
  // ONNX's pairs of Quantize and Dequantize become Casts, with no plain integers between them.
  using namespace passes;
  constexpr Rule kIntoTypes[] = {move_quantization_into_type, sink_dequantization, join_conversions, skip_no_op};
  sweep(graph, kIntoTypes);

  // By the old values' ids: what stands for each one that varies.
  Values floats(graph.value_count());
  for (Value* source : sources) floats[source->id] = cast(graph, source, widened_type(source->type));
  const auto varies = [&](const Value* value) { return value && value->id < floats.size() && floats[value->id]; };
  const Values outputs = graph.outputs();
  for (const Node* node : graph.nodes()) {
    if (node->output()->id >= floats.size() || std::ranges::none_of(node->inputs, varies)) continue;
    graph.name_next_nodes(node->name);
    // What reads the bits themselves, or is compiled for their types, gets them back.
    const bool keeps_types = node->as<Reinterpret>() || kind_of(node->op) == OpKind::ControlFlow;
    const auto type_for = [&](const Value* value) { return keeps_types ? value->type : widened_type(value->type); };
    Values inputs = node->inputs;
    for (Value*& input : inputs) {
      if (input) input = cast(graph, varies(input) ? floats[input->id] : input, type_for(input));
    }
    std::vector<ElementType> types;
    for (const Value* output : node->outputs) types.push_back(type_for(output));
    const Node* copy = graph.add_node(node->as<Cast>() ? Op(Cast{types[0]}) : node->op, inputs, types);
    for (size_t k = 0; k < types.size(); ++k) {
      const Value* old = node->output(k);
      Value* result = copy->output(k);
      if (may_hide_activation(*node)) result = graph.add(saturation_of(old->type), {result});
      result->name = old->name;
      // Sizes do not vary.
      if (!node->as<ShapeOf>()) floats[old->id] = result;
    }
    if (node->as<ShapeOf>()) graph.replace(node->output(), copy->output());
  }
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (varies(outputs[k])) graph.redirect({nullptr, k}, floats[outputs[k]->id]);
  }
  graph.tidy();
  constexpr Rule kClearUp[] = {join_conversions, skip_no_op};
  sweep(graph, kClearUp);
}

}  // namespace ferrule
