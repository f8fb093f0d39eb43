#include "graph/graph.h"

#include <algorithm>
#include <utility>

#include "graph/evaluate.h"

namespace ferrule {
namespace {

void forget_use(Value* value, Use use) {
  // From the back: replace() takes the uses in that order, and a constant may have very many.
  const auto found = std::find(value->uses.rbegin(), value->uses.rend(), use);
  value->uses.erase(std::next(found).base());
}

/// The nodes that `outputs` depend on, each after its inputs. Depth first, which keeps few tensors alive at once.
std::vector<Node*> running_order(const Values& outputs, size_t node_count) {
  std::vector<Node*> order;
  std::vector<bool> seen(node_count);
  std::vector<Use> path;  // Each node on it, with the next input to visit.
  const auto visit = [&](const Value* value) {
    if (!value || !value->producer || seen[value->producer->id]) return;
    seen[value->producer->id] = true;
    path.push_back({value->producer, 0});
  };
  for (const Value* output : outputs) {
    visit(output);
    while (!path.empty()) {
      Node* node = path.back().node;
      if (path.back().index < node->inputs.size()) {
        visit(node->inputs[path.back().index++]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

void Value::add_name(std::string_view other) {
  if (name.empty()) {
    name = other;
  } else if (other != name) {
    aliases.emplace_back(other);
  }
}

Value* Graph::add_value(TensorInfo info, std::string name) {
  values_.push_back(std::make_unique<Value>(Value{std::move(info), std::move(name), nullptr, {}, values_.size()}));
  return values_.back().get();
}

Value* Graph::add_input(std::string name, TensorInfo info) {
  return inputs_.emplace_back(add_value(std::move(info), std::move(name)));
}

Value* Graph::constant(const Tensor& tensor, std::string name) {
  return add_value(TensorInfo::of(tensor), std::move(name));
}

Node* Graph::add_node(Op op, Values inputs, std::span<const ElementType> types) {
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  const std::vector<const TensorInfo*> operands(inputs.begin(), inputs.end());
  std::vector<TensorInfo> results;
  Inference inference(operands, results);
  op.infer(inference);
  for (size_t k = 0; k < types.size() && k < results.size(); ++k) results[k].type = types[k];
  evaluate_if_cheap(op, operands, results);

  nodes_.push_back(std::make_unique<Node>(
      Node{std::move(op), next_name_, std::move(inputs), {}, inference.size_inputs(), nodes_.size()}));
  Node* node = nodes_.back().get();
  for (size_t k = 0; k < node->inputs.size(); ++k) {
    if (node->inputs[k]) node->inputs[k]->uses.push_back({node, k});
  }
  for (TensorInfo& result : results) node->outputs.emplace_back(add_value(std::move(result), {}))->producer = node;
  return node;
}

void Graph::add_output(Value* value) {
  value->uses.push_back({nullptr, outputs_.size()});
  outputs_.push_back(value);
}

void Graph::set_outputs(const Values& values) {
  for (size_t k = 0; k < outputs_.size(); ++k) forget_use(outputs_[k], {nullptr, k});
  outputs_.clear();
  for (Value* value : values) add_output(value);
}

void Graph::replace(Value* old, Value* replacement) {
  if (old == replacement) return;
  if (replacement->name.empty()) replacement->name = old->name;
  const std::vector<Use> uses = old->uses;
  std::for_each(uses.rbegin(), uses.rend(), [&](Use use) {
    if (!use.node || use.node != replacement->producer) redirect(use, replacement);
  });
}

void Graph::redirect(Use use, Value* replacement) {
  Value*& link = use.node ? use.node->inputs[use.index] : outputs_[use.index];
  Value* old = std::exchange(link, replacement);
  forget_use(old, use);
  replacement->uses.push_back(use);
  remove_if_unread(old->producer);
}

void Graph::remove_if_unread(Node* node) {
  std::vector<Node*> candidates{node};
  while (!candidates.empty()) {
    Node* candidate = candidates.back();
    candidates.pop_back();
    const auto is_read = [](const Value* output) { return !output->uses.empty(); };
    if (!candidate || std::any_of(candidate->outputs.begin(), candidate->outputs.end(), is_read)) continue;
    candidate->removed = true;
    for (size_t k = 0; k < candidate->inputs.size(); ++k) {
      if (Value* input = candidate->inputs[k]) {
        forget_use(input, {candidate, k});
        candidates.push_back(input->producer);
      }
    }
    candidate->inputs.clear();
  }
}

void Graph::tidy() {
  std::vector<std::unique_ptr<Node>> kept;
  for (const Node* node : running_order(outputs_, nodes_.size())) kept.push_back(std::move(nodes_[node->id]));

  // What remains in nodes_ is dead.
  const auto is_dead = [&](const Node* node) { return node && nodes_[node->id]; };
  std::vector<bool> is_input(values_.size());
  for (const Value* input : inputs_) is_input[input->id] = true;
  for (const auto& value : values_) std::erase_if(value->uses, [&](Use use) { return is_dead(use.node); });
  std::erase_if(values_, [&](const auto& value) {
    return value->producer ? is_dead(value->producer) : value->uses.empty() && !is_input[value->id];
  });

  nodes_ = std::move(kept);
  for (size_t id = 0; id < nodes_.size(); ++id) nodes_[id]->id = id;
  for (size_t id = 0; id < values_.size(); ++id) values_[id]->id = id;
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> nodes;
  nodes.reserve(nodes_.size());
  for (const auto& node : nodes_) {
    if (!node->removed) nodes.push_back(node.get());
  }
  return nodes;
}

}  // namespace ferrule
