#include "runtime/compile/listing.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ferrule/ops/elementwise.h"
#include "ops/custom.h"
#include "runtime/compile/ports.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

std::string operators_of(std::span<const Node* const> nodes) {
  std::string operators;
  for (const Node* node : nodes) {
    const auto* unary = node->as<Unary>();
    const auto* binary = node->as<Binary>();
    std::string_view name = unary ? name_of(unary->kind) : binary ? name_of(binary->kind) : node->op.name();
    if (const auto* custom = node->as<Custom>()) name = custom->call.op->name;
    operators += text(operators.empty() ? "" : " + ", name);
  }
  return operators;
}

void drop_repeats(std::vector<std::string>& names) {
  std::unordered_set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
}

/// Puts the file's nodes together again: each is what lies between named values.
class NodeLister {
 public:
  explicit NodeLister(const Graph& graph) : varies_(graph.value_count()), seen_by_(graph.node_count()) {
    for (const Value* input : graph.inputs()) varies_[input->id] = true;
    for (const Node* node : graph.nodes()) add(*node);
  }

  std::vector<NodeInfo> nodes;

 private:
  bool varies(const Value* value) const { return value && !value->data && varies_[value->id]; }

  void add(const Node& last) {
    const bool has_varying_input = std::ranges::any_of(last.inputs, [&](const Value* input) { return varies(input); });
    NodeInfo info{.name = last.name};
    for (const Value* output : last.outputs) {
      varies_[output->id] = has_varying_input || kind_of(last.op) == OpKind::Random;
      if (!varies(output) || output->name.empty()) continue;
      info.outputs.push_back({output->name, output->type, axes_of(output->shape)});
    }
    if (info.outputs.empty()) return;

    std::vector<const Node*> parts = parts_of(last, info.inputs);
    // Views around an operator are the importer's business, such as the Transposes that make a Conv channels-last.
    const auto only_views = [](const Node* part) { return is_view(part->op); };
    if (!std::ranges::all_of(parts, only_views)) std::erase_if(parts, only_views);
    std::ranges::sort(parts, {}, &Node::id);
    info.operators = operators_of(parts);
    nodes.push_back(std::move(info));
  }

  std::vector<const Node*> parts_of(const Node& last, std::vector<std::string>& inputs) {
    std::vector<const Node*> parts{&last};
    for (size_t k = 0; k < parts.size(); ++k) {
      for (const Value* input : parts[k]->inputs) {
        if (!varies(input)) continue;
        if (!input->name.empty()) {
          inputs.push_back(input->name);
        } else if (input->producer && seen_by_[input->producer->id] != &last) {
          seen_by_[input->producer->id] = &last;
          parts.push_back(input->producer);
        }
      }
    }
    drop_repeats(inputs);
    return parts;
  }

  /// By a value's id: whether it depends on the graph's inputs.
  std::vector<bool> varies_;
  std::vector<const Node*> seen_by_;
};

Task part_of(const Task& task, const InnerStep& step) {
  Task part{Task::Kind::Compute, {}, task.backend};
  for (const size_t position : step.nodes) {
    part.compiled.nodes.push_back(task.compiled.nodes.at(position));
    part.compiled.outputs = {{part.compiled.nodes.back()->output()}};
    part.fallbacks.push_back(task.fallbacks[position]);
  }
  if (!step.nodes.empty()) part.id = task.id + step.nodes.front();
  return part;
}

class StepLister {
 public:
  StepLister(const Program& program, const Signature& signature) {
    const Graph& graph = *program.graph;
    for (const Value* input : graph.inputs()) names_[input] = input->name;
    for (size_t k = 0; k < signature.outputs.size(); ++k) names_.emplace(graph.outputs()[k], signature.outputs[k].name);
    add(program);
  }

  std::vector<StepInfo> steps;

 private:
  const std::string& name(const Value* value) {
    return names_.try_emplace(value, text('%', names_.size())).first->second;
  }

  void add(const Task& task) {
    const std::vector<InnerStep>& inner = task.compiled.inner_steps;
    if (inner.empty()) add(describe(task), task.compiled.nodes);
    for (const InnerStep& step : inner) add(describe(task, step), part_of(task, step).compiled.nodes);
  }

  void add(StepInfo step, std::span<const Node* const> nodes) {
    const std::unordered_set<const Node*> own(nodes.begin(), nodes.end());
    const auto is_within = [&](const Node* node) { return own.contains(node); };
    for (const Node* node : nodes) {
      for (const Value* input : node->inputs) {
        if (input && !input->data && !is_within(input->producer)) step.reads.push_back(name(input));
      }
      for (const Value* output : node->outputs) {
        if (!std::ranges::all_of(output->uses, is_within, &Use::node)) step.writes.push_back(name(output));
      }
    }
    drop_repeats(step.reads);
    steps.push_back(std::move(step));
  }

  void add(const Program& program) {
    for (const Stage& stage : program.stages) {
      for (const Task& task : stage.tasks) add(task);
      if (!stage.control_flow) continue;
      add(*stage.control_flow);
      const size_t owner = steps.size() - 1;
      for (const Program& body : stage.bodies) {
        for (const Value* input : body.graph->inputs()) steps[owner].writes.push_back(name(input));
        add(body);
      }
    }
  }

  std::unordered_map<const Value*, std::string> names_;
};

}  // namespace

std::vector<NodeInfo> list_nodes(const Graph& graph) { return NodeLister(graph).nodes; }

StepInfo describe(const Task& task) {
  const Value* result = task.compiled.outputs.front().value;
  std::vector<std::string> sizes;
  for (const Dim& size : result->shape) sizes.push_back(size.known() ? text(size) : "?");
  const auto reason = std::ranges::find_if_not(task.fallbacks, &std::string::empty);
  return {.name = task.node().name,
          .operators = operators_of(task.compiled.nodes),
          .backend = std::string(task.backend ? task.backend->name() : "runtime"),
          .output = text(result->type.data_type(), sizes),
          .fallback = reason == task.fallbacks.end() ? "" : *reason,
          .id = task.id,
          .slow_path = task.compiled.slow_path,
          .is_shape_arithmetic = task.kind == Task::Kind::Fold};
}

StepInfo describe(const Task& task, const InnerStep& step) {
  StepInfo info = step.nodes.empty() ? StepInfo{.operators = step.label,
                                                .backend = std::string(task.backend->name()),
                                                .output = step.bytes ? text(step.bytes, " bytes") : ""}
                                     : describe(part_of(task, step));
  if (!step.nodes.empty() && !step.label.empty()) info.name += text(info.name.empty() ? "(" : " (", step.label, ")");
  info.flops = step.flops;
  info.bytes = static_cast<double>(step.bytes);
  info.seconds = step.seconds;
  return info;
}

void note_fallback(StepInfo& info, const Step& step) {
  if (!step.fallback) return;
  info.backend = "reference";
  info.fallback = step.fallback;
}

std::vector<StepInfo> list_steps(const Program& program, const Signature& signature) {
  return StepLister(program, signature).steps;
}

}  // namespace ferrule
