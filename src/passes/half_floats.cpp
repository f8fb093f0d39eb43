#include <algorithm>

#include "ops/compose.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

bool is_half(const Value* value) {
  return value && (value->type == DataType::Float16 || value->type == DataType::BFloat16);
}

/// `value` in float32. A Cast that only brings an operand to the model's working precision is looked through.
Value* widened(Graph& graph, Value* value) {
  return cast(graph, produced_by<Cast>(value) ? operand(value) : value, DataType::Float32);
}

}  // namespace

void widen_half_floats(Graph& graph) {
  const size_t first_added = graph.node_count();
  for (Node* node : graph.nodes()) {
    if (node->removed || node->output()->data || std::ranges::none_of(node->inputs, is_half)) continue;
    if (kind_of(node->op) == OpKind::ControlFlow || node->as<Reinterpret>()) continue;
    // Two of the model's own Casts in a row ask for the rounding between them.
    const Node* source = node->input(0) ? node->input(0)->producer : nullptr;
    if (node->as<Cast>() && (!source || source->id < first_added)) continue;

    graph.name_next_nodes(node->name);
    Values inputs = node->inputs;
    for (Value*& input : inputs) input = is_half(input) ? widened(graph, input) : input;
    std::vector<ElementType> types;
    for (const Value* output : node->outputs) {
      types.push_back(is_half(output) && !node->as<Cast>() ? DataType::Float32 : output->type);
    }
    const Node* copy = graph.add_node(node->op, inputs, types);
    for (size_t k = 0; k < node->outputs.size(); ++k) {
      graph.replace(node->output(k), cast(graph, copy->output(k), node->output(k)->type));
    }
  }
  graph.tidy();
}

}  // namespace ferrule::passes
