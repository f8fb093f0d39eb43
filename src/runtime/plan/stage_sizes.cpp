#include "runtime/plan/stage_sizes.h"

#include <algorithm>

#include "base/fail.h"
#include "graph/evaluate.h"

namespace ferrule {
namespace {

size_t count_values(const Stage& stage) {
  size_t values = stage.inputs.size();
  for (const Task& task : stage.tasks) {
    for (const Node* node : task.compiled.nodes) values += node->outputs.size();
  }
  return values;
}

}  // namespace

StageSizes::StageSizes(const Stage& stage, std::span<const Binding> bindings) : bound_(count_values(stage)) {
  for (const auto& [value, decides_sizes] : stage.inputs) {
    const Binding& binding = bindings[value->id];
    TensorInfo info{value->type, Dims(binding.shape)};
    check_size(info);
    if (decides_sizes) info.data = Tensor(value->type, binding.shape, binding.data).clone();
    bind(value, std::move(info));
  }
  for (const Task& task : stage.tasks) {
    for (const Node* node : task.compiled.nodes) {
      try {
        infer(*node, task.kind == Task::Kind::Fold);
      } catch (const Error& error) {
        fail(describe(*node), ": ", error.what());
      }
    }
  }
}

void StageSizes::infer(const Node& node, bool folds) {
  operands_.clear();
  bool settled = !folds;
  for (const Value* input : node.inputs) {
    operands_.push_back(input ? &(*this)[input] : nullptr);
    settled &= operands_.back() == input;
  }
  const auto has_sizes = [](const Value* output) { return all_known(output->shape); };
  if (settled && std::all_of(node.outputs.begin(), node.outputs.end(), has_sizes)) return;

  results_.clear();
  Inference inference(operands_, results_);
  ferrule::infer(node.op, inference);
  for (size_t k = 0; k < results_.size(); ++k) results_[k].type = node.output(k)->type;
  std::ranges::for_each(results_, check_size);
  if (folds) evaluate(node.op, operands_, results_);
  for (size_t k = 0; k < results_.size(); ++k) bind(node.output(k), std::move(results_[k]));
}

void StageSizes::bind(const Value* value, TensorInfo&& info) {
  // Ops were compiled for the sizes that the graph states, so nothing may contradict those.
  const Dims& stated = value->shape;
  if (stated.size() != info.rank() || !all_known(info.shape) ||
      !std::equal(stated.begin(), stated.end(), info.shape.begin(), [](Dim a, Dim b) { return !conflict(a, b); })) {
    fail("'", value->name, "' has shape ", info.shape, ", but the model expects ", stated);
  }
  if (!info.data && all_known(stated) && value->sizes.empty()) return;
  bound_.add(value, std::move(info));
}

}  // namespace ferrule
