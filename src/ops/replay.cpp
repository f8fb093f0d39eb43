#include "ops/replay.h"

#include <algorithm>

#include "base/fail.h"
#include "ops/control_flow.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

/// Integers that are known are sizes and positions. They may have cost the importer more than a shape rule spends.
bool is_copied_as_constant(const Value* value) { return !value->producer || (value->data && !is_real(value->type)); }

/// Passes rewrite a body in place, so no two graphs may share one.
Op with_own_bodies(const Op& op) {
  const auto own = [](const Body& body) {
    return Body{std::make_shared<Graph>(replay(*body.graph, infos_of(body.graph->inputs())))};
  };
  if (const auto* branch = op.as<If>()) return If{own(branch->then_branch), own(branch->else_branch)};
  if (const auto* loop = op.as<Loop>()) return Loop{own(loop->body), loop->carried};
  return op;
}

}  // namespace

Value* Replay::make_input(const Value* value, const TensorInfo& info) {
  return copies_[value->id] = target_.add_input(value->name, info);
}

void Replay::make_inputs(std::span<const TensorInfo> infos) {
  for (size_t k = 0; k < infos.size(); ++k) make_input(source_.inputs()[k], infos[k]);
}

Value* Replay::copy_of(const Value* value) {
  if (!value) return nullptr;
  if (!copies_[value->id]) {
    require(bool(value->data), "nothing gives '", value->name, "'");
    copies_[value->id] = target_.constant(value->data, value->name);
  }
  return copies_[value->id];
}

Values Replay::operator()(const Values& wanted) {
  const std::vector<Node*> nodes = source_.nodes();
  std::vector<bool> needed(source_.node_count());
  const auto need = [&](const Value* value) {
    if (value && !copies_[value->id] && !is_copied_as_constant(value)) needed[value->producer->id] = true;
  };
  std::ranges::for_each(wanted, need);
  std::for_each(nodes.rbegin(), nodes.rend(), [&](const Node* node) {
    if (needed[node->id]) std::ranges::for_each(node->inputs, need);
  });

  const auto copies_of = [&](Values values) {
    for (Value*& value : values) value = copy_of(value);
    return values;
  };
  for (const Node* node : nodes) {
    if (!needed[node->id]) continue;
    std::vector<ElementType> types;
    for (const Value* output : node->outputs) types.push_back(output->type);
    target_.name_next_nodes(node->name);
    const Node* copy = target_.add_node(with_own_bodies(node->op), copies_of(node->inputs), types);
    for (size_t k = 0; k < types.size(); ++k) {
      copy->output(k)->name = node->output(k)->name;
      if (!copies_[node->output(k)->id]) bind(node->output(k), copy->output(k));
    }
  }
  return copies_of(wanted);
}

void Replay::finish(const Values& outputs) {
  for (Value* output : (*this)(outputs)) target_.add_output(output);
  target_.tidy();
}

std::vector<TensorInfo> infos_of(std::span<Value* const> values) {
  std::vector<TensorInfo> infos;
  for (const Value* value : values) infos.push_back(*value);
  return infos;
}

Graph replay(const Graph& source, std::span<const TensorInfo> inputs) {
  Graph graph;
  Replay copy(source, graph);
  copy.make_inputs(inputs);
  copy.finish(source.outputs());
  return graph;
}

}  // namespace ferrule
