#include "graph/evaluate.h"

#include <algorithm>

#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

/// Covers shape arithmetic, and costs microseconds.
constexpr int64_t kCheapElements = 256;

std::vector<Tensor> data_of(std::span<const TensorInfo* const> inputs) {
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const TensorInfo* input : inputs) tensors.push_back(input ? input->data : Tensor());
  return tensors;
}

bool try_view(const Op& op, std::span<const Tensor> inputs, TensorInfo& output) {
  if (!op.is_view()) return false;
  Tensor view = op.view(inputs, to_shape(output.shape));
  if (!view || view.type() != output.type) return false;
  output.data = std::move(view);
  return true;
}

void complete_sizes(TensorInfo& output) {
  if (output.sizes.empty()) return;
  if (output.type != DataType::Int64 && output.type != DataType::Int32) return output.sizes.clear();
  Ints numbers;
  for (const Dim& size : output.sizes) {
    if (!size.known()) return;
    numbers.push_back(size.number());
  }
  output.data = tensor_of_integers(output.type, to_shape(output.shape), numbers);
  output.sizes.clear();
}

bool shapes_known(std::span<const TensorInfo> infos) {
  return std::all_of(infos.begin(), infos.end(), [](const TensorInfo& info) { return all_known(info.shape); });
}

/// Runs the shape rule again, since an input that has just been folded may decide a size.
void evaluate_node(const Node& node) {
  const std::vector<const TensorInfo*> inputs(node.inputs.begin(), node.inputs.end());
  std::vector<TensorInfo> outputs;
  Inference inference(inputs, outputs);
  node.op.infer(inference);
  for (size_t k = 0; k < outputs.size(); ++k) outputs[k].type = node.output(k)->type;
  evaluate(node.op, inputs, outputs);
  for (size_t k = 0; k < outputs.size(); ++k) static_cast<TensorInfo&>(*node.output(k)) = std::move(outputs[k]);
}

}  // namespace

void evaluate(const Op& op, std::span<const TensorInfo* const> inputs, std::span<TensorInfo> outputs) {
  complete_sizes(outputs[0]);
  if (outputs[0].data) return;
  const std::vector<Tensor> operands = data_of(inputs);
  if (try_view(op, operands, outputs[0])) return;
  std::vector<Tensor> results;
  for (const TensorInfo& output : outputs) results.emplace_back(output.type, to_shape(output.shape));
  op.evaluate({operands, results});
  for (size_t k = 0; k < outputs.size(); ++k) outputs[k].data = std::move(results[k]);
}

void evaluate_if_cheap(const Op& op, std::span<const TensorInfo* const> inputs, std::span<TensorInfo> outputs) {
  for (TensorInfo& output : outputs) complete_sizes(output);
  const auto is_known = [](const TensorInfo* input) { return !input || input->data; };
  if (!is_foldable(op) || !std::all_of(inputs.begin(), inputs.end(), is_known) || !shapes_known(outputs)) return;
  if (outputs[0].data || try_view(op, data_of(inputs), outputs[0])) return;

  const auto is_small = [](const TensorInfo& info) { return product(info.shape).number() <= kCheapElements; };
  const auto is_small_input = [&](const TensorInfo* input) { return !input || is_small(*input); };
  if (std::all_of(inputs.begin(), inputs.end(), is_small_input) &&
      std::all_of(outputs.begin(), outputs.end(), is_small)) {
    evaluate(op, inputs, outputs);
  }
}

Tensor fold(Value* value) {
  Values pending{value};
  while (!pending.empty()) {
    const Value* next = pending.back();
    if (next->data) {
      pending.pop_back();
      continue;
    }
    if (!next->producer || !is_foldable(next->producer->op)) return {};
    const Values& inputs = next->producer->inputs;
    const auto unknown = std::find_if(inputs.begin(), inputs.end(), [](Value* input) { return input && !input->data; });
    if (unknown == inputs.end()) {
      evaluate_node(*next->producer);
    } else {
      pending.push_back(*unknown);
    }
  }
  return value->data;
}

Tensor require_constant(Value* value, std::string_view what) {
  Tensor tensor = fold(value);
  if (!tensor)
    throw NeedsInputs(text(what, " must be a constant, or follow from the shapes and small inputs of a run"));
  return tensor;
}

}  // namespace ferrule
