#include "passes/rewrite.h"

#include <algorithm>

#include "base/fail.h"
#include "graph/evaluate.h"

namespace ferrule::passes {
namespace {

/// How often the result of a rewrite may be rewritten in turn. The limit keeps a sweep linear.
constexpr int kMaxDepth = 8;

void keep_numbers(Dims& shape, const Dims& known) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (known[axis].known()) shape[axis] = known[axis];
  }
}

/// The nodes from `first_id` on that `value` depends on, each after its inputs.
std::vector<Node*> added_for(const Value* value, size_t first_id, size_t end_id) {
  std::vector<Node*> added;
  std::vector<bool> seen(end_id - first_id);
  const auto list = [&](const auto& self, const Value* next) -> void {
    Node* node = next ? next->producer : nullptr;
    if (!node || node->id < first_id || seen[node->id - first_id]) return;
    seen[node->id - first_id] = true;
    for (const Value* input : node->inputs) self(self, input);
    added.push_back(node);
  };
  list(list, value);
  return added;
}

/// A rewrite may need more axes, larger tensors or more folding than the limits allow. The model does without it then.
/// Any other failure is a fault of the rule, and must not pass for a model that it does not suit.
Value* try_rule(Rule rule, Graph& graph, Node& node) {
  try {
    return rule(graph, node);
  } catch (const LimitError&) {
    return nullptr;
  } catch (const Error& error) {
    fail(describe(node), ": ", error.what());
  }
}

bool visit(Graph& graph, Node& node, std::span<const Rule> rules, int depth) {
  if (node.removed || depth > kMaxDepth) return false;
  refresh(node);
  graph.name_next_nodes(node.name);
  for (const Rule rule : rules) {
    const size_t first_id = graph.node_count();
    Value* replacement = try_rule(rule, graph, node);
    if (!replacement) continue;
    const std::vector<Node*> added = added_for(replacement, first_id, graph.node_count());
    if (!added.empty()) keep_numbers(replacement->shape, node.output()->shape);
    graph.replace(node.output(), replacement);
    for (Node* next : added) visit(graph, *next, rules, depth + 1);
    return true;
  }
  return false;
}

}  // namespace

void refresh(const Node& node) {
  const auto is_settled = [](const Value* value) {
    const bool may_hold_sizes =
        value->rank() <= 1 && (value->type == DataType::Int64 || value->type == DataType::Int32);
    return value->data || (all_known(value->shape) && !may_hold_sizes);
  };
  if (kind_of(node.op) == OpKind::ControlFlow || std::ranges::all_of(node.outputs, is_settled)) return;
  const std::vector<const TensorInfo*> inputs(node.inputs.begin(), node.inputs.end());
  std::vector<TensorInfo> outputs;
  try {
    Inference inference(inputs, outputs);
    infer(node.op, inference);
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (outputs[k].rank() != node.output(k)->rank()) return;
      outputs[k].type = node.output(k)->type;
      keep_numbers(outputs[k].shape, node.output(k)->shape);
    }
    evaluate_if_cheap(node.op, inputs, outputs);
  } catch (const Error&) {
    return;  // The node may lie in a branch that is never taken. If not, the run reports it.
  }
  for (size_t k = 0; k < outputs.size(); ++k) static_cast<TensorInfo&>(*node.output(k)) = std::move(outputs[k]);
}

bool sweep(Graph& graph, std::span<const Rule> rules) {
  const size_t count = graph.node_count();
  bool changed = false;
  for (Node* node : graph.nodes()) changed |= visit(graph, *node, rules, 0);
  if (changed || graph.node_count() != count) graph.tidy();
  return changed;
}

Node* add_like(Graph& graph, const Node& node, const Op& op, Values inputs) {
  std::vector<ElementType> types;
  for (const Value* output : node.outputs) types.push_back(output->type);
  graph.name_next_nodes(node.name);
  return graph.add_node(op, std::move(inputs), types);
}

Value* with_input(Graph& graph, const Node& node, size_t index, Value* replacement) {
  Values inputs = node.inputs;
  inputs.resize(std::max(inputs.size(), index + 1));
  inputs[index] = replacement;
  return add_like(graph, node, node.op, std::move(inputs))->output();
}

}  // namespace ferrule::passes
