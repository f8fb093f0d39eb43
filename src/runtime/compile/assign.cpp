#include "runtime/compile/assign.h"

#include <algorithm>

#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "runtime/compile/own_steps.h"
#include "runtime/compile/placement.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

/// Results up to this size cost less to keep in a plan than to make in every run.
constexpr int64_t kFoldedElements = 64;

/// By a node's id: whether its results go, directly or not, into a size.
std::vector<bool> find_size_arithmetic(const std::vector<Node*>& nodes) {
  std::vector<bool> feeds_size(nodes.size());
  std::for_each(nodes.rbegin(), nodes.rend(), [&](const Node* node) {
    if (node->as<ShapeOf>()) return;
    for (size_t k = 0; k < node->inputs.size(); ++k) {
      const Value* input = node->inputs[k];
      if (input && input->producer && (feeds_size[node->id] || node->is_size_input(k))) {
        feeds_size[input->producer->id] = true;
      }
    }
  });
  return feeds_size;
}

bool is_small(const Value* value) {
  return all_known(value->shape) && product(value->shape).number() <= kFoldedElements;
}

/// Whether the elements can be addressed one by one, and go from `input` to `output` unchanged.
bool keeps_bits(const Node& node, const Value* input) {
  const ElementType& type = node.output()->type;
  if (bit_width(type.data_type()) < 8) return false;
  return kind_of(node.op) == OpKind::Elementwise || (input->type == type && is_uniform(type));
}

/// By a node's id. Compute stands for the nodes that are left to the back ends.
std::vector<Task::Kind> classify(const std::vector<Node*>& nodes) {
  const std::vector<bool> feeds_size = find_size_arithmetic(nodes);
  std::vector<Task::Kind> kinds(nodes.size(), Task::Kind::Compute);
  const auto known_when_planning = [&](const Value* value) {
    return !value || value->data || (value->producer && kinds[value->producer->id] == Task::Kind::Fold);
  };
  for (const Node* node : nodes) {
    const auto& [inputs, outputs] = std::tie(node->inputs, node->outputs);
    const auto is_kept = [&](const Value* input) { return keeps_bits(*node, input); };
    Task::Kind& kind = kinds[node->id];
    if (kind_of(node->op) == OpKind::ControlFlow) {
      kind = Task::Kind::ControlFlow;
    } else if (node->as<ShapeOf>() || node->output()->data ||
               (kind_of(node->op) != OpKind::Random && std::all_of(inputs.begin(), inputs.end(), known_when_planning) &&
                (feeds_size[node->id] || std::all_of(outputs.begin(), outputs.end(), is_small)))) {
      kind = Task::Kind::Fold;
    } else if (is_view(node->op) && is_kept(inputs[0])) {
      kind = Task::Kind::View;
    } else if (node->as<Concat>() && std::all_of(inputs.begin(), inputs.end(), is_kept)) {
      kind = Task::Kind::Concat;
    }
  }
  return kinds;
}

Task runtime_task(const Node* node, Task::Kind kind) {
  if (kind == Task::Kind::Compute) return {kind, compile_own_step(*node)};
  Task task{kind, {.nodes = {node}}};
  const Layout layout = kind == Task::Kind::ControlFlow ? Layout::Dense : Layout::Strided;
  for (const Value* input : node->inputs) {
    if (input) task.compiled.inputs.push_back({input, layout});
  }
  for (const Value* output : node->outputs) task.compiled.outputs.push_back({output, layout});
  return task;
}

}  // namespace

std::vector<Task> assign_tasks(const Graph& graph, const Backends& backends, CompileOptions options) {
  options.shared_weights = std::make_shared<CompileOptions::SharedWeights>();
  const std::vector<Task::Kind> kinds = classify(graph.nodes());
  const auto [subgraphs, fallbacks] = place_nodes(graph, kinds, backends);
  std::vector<Task> tasks;
  for (const Subgraph& subgraph : subgraphs) {
    if (subgraph.backend == backends.size()) {
      for (const Node* node : subgraph.nodes) {
        if (!node->output()->data) tasks.push_back(runtime_task(node, kinds[node->id]));
      }
      continue;
    }
    const Backend* backend = backends[subgraph.backend];
    for (CompiledOp& compiled : backend->compile(subgraph, options)) {
      Task& task = tasks.emplace_back(Task{Task::Kind::Compute, std::move(compiled), backend});
      for (const Node* node : task.compiled.nodes) task.fallbacks.push_back(fallbacks[node->id]);
    }
  }
  return tasks;
}

}  // namespace ferrule
