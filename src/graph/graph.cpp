#include "graph/graph.h"

#include <algorithm>
#include <utility>

#include "base/budget.h"
#include "graph/evaluate.h"

namespace ferrule {
namespace {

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

/// Each expansion of a function copies its names, so a kilobyte of a name counts as a node.
void spend_name(std::string_view name) {
  constexpr size_t kLettersPerOperand = 64;
  if (name.size() > 1024) spend_node(name.size() / kLettersPerOperand);
}

}  // namespace

void Value::add_name(std::string_view other) {
  spend_name(other);
  if (name.empty()) {
    name = other;
  } else if (other != name) {
    aliases.emplace_back(other);
  }
}

Value* Graph::add_value(TensorInfo info, std::string name) {
  spend_name(name);
  values_.push_back(std::make_unique<Value>(Value{std::move(info), std::move(name), nullptr, {}, values_.size()}));
  return values_.back().get();
}

Value*& Graph::value_at(Use use) { return use.node ? use.node->inputs[use.index] : outputs_[use.index]; }

size_t& Graph::position_of(Use use) { return (use.node ? use.node->use_positions : output_use_positions_)[use.index]; }

void Graph::link(Use use) {
  Value* value = value_at(use);
  if (!value) return;
  position_of(use) = value->uses.size();
  value->uses.push_back(use);
}

void Graph::unlink(Use use) {
  std::vector<Use>& uses = value_at(use)->uses;
  const size_t position = position_of(use);
  uses[position] = uses.back();
  position_of(uses.back()) = position;
  uses.pop_back();
}

Value* Graph::add_input(std::string name, TensorInfo info) {
  check_size(info);
  return inputs_.emplace_back(add_value(std::move(info), std::move(name)));
}

Value* Graph::constant(const Tensor& tensor, std::string name) {
  TensorInfo info = TensorInfo::of(tensor);
  check_size(info);
  return add_value(std::move(info), std::move(name));
}

Node* Graph::add_node(Op op, Values inputs, std::span<const ElementType> types) {
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  spend_node(inputs.size());
  spend_name(next_name_);
  const std::vector<const TensorInfo*> operands(inputs.begin(), inputs.end());
  std::vector<TensorInfo> results;
  Inference inference(operands, results);
  infer(op, inference);
  for (size_t k = 0; k < types.size() && k < results.size(); ++k) results[k].type = types[k];
  std::ranges::for_each(results, check_size);
  evaluate_if_cheap(op, operands, results);

  nodes_.push_back(std::make_unique<Node>(
      Node{std::move(op), next_name_, std::move(inputs), {}, inference.size_inputs(), nodes_.size()}));
  Node* node = nodes_.back().get();
  node->use_positions.resize(node->inputs.size());
  for (size_t k = 0; k < node->inputs.size(); ++k) link({node, k});
  for (TensorInfo& result : results) node->outputs.emplace_back(add_value(std::move(result), {}))->producer = node;
  return node;
}

void Graph::add_output(Value* value) {
  output_use_positions_.resize(outputs_.size() + 1);
  outputs_.push_back(value);
  link({nullptr, outputs_.size() - 1});
}

void Graph::set_outputs(const Values& values) {
  for (size_t k = 0; k < outputs_.size(); ++k) unlink({nullptr, k});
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
  unlink(use);
  const Value* old = std::exchange(value_at(use), replacement);
  link(use);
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
        unlink({candidate, k});
        candidates.push_back(input->producer);
      }
    }
    candidate->inputs.clear();
  }
}

void Graph::tidy() {
  std::vector<std::unique_ptr<Node>> kept;
  for (const Node* node : running_order(outputs_, nodes_.size())) kept.push_back(std::move(nodes_[node->id]));

  for (const auto& value : values_) {
    value->uses.clear();
    value->depends_on_run = false;
  }
  for (const auto& node : kept) {
    for (size_t k = 0; k < node->inputs.size(); ++k) link({node.get(), k});
  }
  for (size_t k = 0; k < outputs_.size(); ++k) link({nullptr, k});

  // What remains in nodes_ is dead.
  std::vector<bool> is_input(values_.size());
  for (const Value* input : inputs_) is_input[input->id] = true;
  std::erase_if(values_, [&](const auto& value) {
    return value->producer ? nodes_[value->producer->id] != nullptr : value->uses.empty() && !is_input[value->id];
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
