#include "runtime/assign.h"

#include <algorithm>

#include "formats/unsupported.h"
#include "ops/custom.h"
#include "ops/movement.h"
#include "ops/reshaping.h"
#include "runtime/custom_kernel.h"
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
  return node.op.kind() == OpKind::Elementwise || (input->type == type && is_uniform(type));
}

/// By a node's id. Kernel stands for the nodes that are left to the back ends.
std::vector<Task::Kind> classify(const std::vector<Node*>& nodes) {
  const std::vector<bool> feeds_size = find_size_arithmetic(nodes);
  std::vector<Task::Kind> kinds(nodes.size(), Task::Kind::Kernel);
  const auto known_when_planning = [&](const Value* value) {
    return !value || value->data || (value->producer && kinds[value->producer->id] == Task::Kind::Fold);
  };
  for (const Node* node : nodes) {
    const auto& [inputs, outputs] = std::tie(node->inputs, node->outputs);
    const auto is_kept = [&](const Value* input) { return keeps_bits(*node, input); };
    Task::Kind& kind = kinds[node->id];
    if (node->op.kind() == OpKind::ControlFlow) {
      kind = Task::Kind::ControlFlow;
    } else if (node->as<ShapeOf>() || node->output()->data ||
               (node->op.kind() != OpKind::Random && std::all_of(inputs.begin(), inputs.end(), known_when_planning) &&
                (feeds_size[node->id] || std::all_of(outputs.begin(), outputs.end(), is_small)))) {
      kind = Task::Kind::Fold;
    } else if (node->op.is_view() && is_kept(inputs[0])) {
      kind = Task::Kind::View;
    } else if (node->as<Concat>() && std::all_of(inputs.begin(), inputs.end(), is_kept)) {
      kind = Task::Kind::Concat;
    }
  }
  return kinds;
}

/// A position in `backends`, or their count if there is none, in which case `unsupported` hears why.
size_t first_supporter(const Node& node, const Backends& backends, Unsupported& unsupported) {
  std::string reasons;
  for (size_t k = 0; k < backends.size(); ++k) {
    const std::string refusal = backends[k]->refusal(node);
    if (refusal.empty()) return k;
    reasons += text(k ? "; " : "", "back end ", backends[k]->name(), ": ", refusal);
  }
  unsupported.add(node.name, node.op.name(), reasons);
  return backends.size();
}

Task runtime_task(const Node* node, Task::Kind kind) {
  if (node->as<Custom>()) return {kind, custom_kernel(*node)};
  Task task{kind, {.nodes = {node}}};
  const Layout layout = kind == Task::Kind::ControlFlow ? Layout::Dense : Layout::Strided;
  for (const Value* input : node->inputs) {
    if (input) task.kernel.inputs.push_back({input, layout});
  }
  for (const Value* output : node->outputs) task.kernel.outputs.push_back({output, layout});
  return task;
}

}  // namespace

std::vector<Task> assign_tasks(const Graph& graph, const Backends& backends, const CompileOptions& options) {
  const std::vector<Node*> nodes = graph.nodes();
  const std::vector<Task::Kind> kinds = classify(nodes);
  const size_t runtime = backends.size();
  std::vector<size_t> backend_of(nodes.size(), runtime);
  Unsupported unsupported;
  for (const Node* node : nodes) {
    if (kinds[node->id] != Task::Kind::Kernel || node->as<Custom>()) continue;
    backend_of[node->id] = first_supporter(*node, backends, unsupported);
  }
  unsupported.throw_if_any();

  std::vector<Task> tasks;
  for (const Subgraph& subgraph : partition(graph, backend_of)) {
    if (subgraph.backend == runtime) {
      for (const Node* node : subgraph.nodes) {
        if (!node->output()->data) tasks.push_back(runtime_task(node, kinds[node->id]));
      }
      continue;
    }
    const Backend* backend = backends[subgraph.backend];
    for (Kernel& kernel : backend->compile(subgraph, options)) {
      tasks.push_back({Task::Kind::Kernel, std::move(kernel), backend});
    }
  }
  return tasks;
}

}  // namespace ferrule
