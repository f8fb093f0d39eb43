#include "graph/evaluate.h"

#include <algorithm>

#include "base/budget.h"
#include "base/fail.h"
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
  Tensor view = view_of(op, inputs, to_shape(output.shape));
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

/// With 1 for each symbol.
double least_elements(const TensorInfo& info) {
  double count = 1;
  for (const Dim& size : info.shape) count *= size.known() ? static_cast<double>(size.number()) : 1;
  return count;
}

double least_bytes(const TensorInfo& info) { return least_elements(info) * bit_width(info.type.data_type()) / 8; }

/// A file declares a type for one shape, and its operators may give the tensor another.
void check_scale_count(const TensorInfo& info) {
  const Quantization& quantization = *info.type.quantization();
  const Shape grid = parameter_shape(quantization, sizes_or_free(info.shape));
  if (std::ranges::any_of(info.shape, [](Dim size) { return !size.known() || size == 0; })) return;
  require(element_count(grid) == std::ssize(quantization.scales), quantization.scales.size(),
          " scales do not fit axis ", quantization.axis, " of shape ", info.shape);
}

/// Gives the outputs their data, if that takes no work.
bool settle(const Op& op, std::span<const TensorInfo* const> inputs, std::span<TensorInfo> outputs) {
  complete_sizes(outputs[0]);
  return outputs[0].data || (is_view(op) && try_view(op, data_of(inputs), outputs[0]));
}

void compute(const Op& op, std::span<const TensorInfo* const> inputs, std::span<TensorInfo> outputs) {
  std::vector<Tensor> results;
  for (const TensorInfo& output : outputs) results.emplace_back(output.type, to_shape(output.shape));
  evaluate(op, {data_of(inputs), results});
  for (size_t k = 0; k < outputs.size(); ++k) outputs[k].data = std::move(results[k]);
}

/// Runs the shape rule again, since an input that has just been folded may decide a size.
void evaluate_node(const Node& node) {
  const std::vector<const TensorInfo*> inputs(node.inputs.begin(), node.inputs.end());
  std::vector<TensorInfo> outputs;
  Inference inference(inputs, outputs);
  infer(node.op, inference);
  for (size_t k = 0; k < outputs.size(); ++k) outputs[k].type = node.output(k)->type;
  std::ranges::for_each(outputs, check_size);
  if (!settle(node.op, inputs, outputs)) {
    double cost = 0;
    for (const TensorInfo* input : inputs) cost += input ? least_elements(*input) : 0;
    for (const TensorInfo& output : outputs) cost += least_bytes(output);
    spend_folding(cost);
    compute(node.op, inputs, outputs);
  }
  for (size_t k = 0; k < outputs.size(); ++k) static_cast<TensorInfo&>(*node.output(k)) = std::move(outputs[k]);
}

}  // namespace

void check_size(const TensorInfo& info) {
  // An empty tensor takes no memory, but loops and tables still follow its other axes.
  double bytes = bit_width(info.type.data_type()) / 8.0;
  for (const Dim& size : info.shape) bytes *= size.known() && size != 0 ? static_cast<double>(size.number()) : 1;
  check_tensor_bytes(bytes);
  if (!is_uniform(info.type)) check_scale_count(info);
}

void evaluate(const Op& op, std::span<const TensorInfo* const> inputs, std::span<TensorInfo> outputs) {
  if (!settle(op, inputs, outputs)) compute(op, inputs, outputs);
}

void evaluate_if_cheap(const Op& op, std::span<const TensorInfo* const> inputs, std::span<TensorInfo> outputs) {
  for (TensorInfo& output : outputs) complete_sizes(output);
  const auto is_known = [](const TensorInfo* input) { return !input || input->data; };
  if (!is_foldable(op) || !std::all_of(inputs.begin(), inputs.end(), is_known) || !shapes_known(outputs)) return;
  if (settle(op, inputs, outputs)) return;

  const auto is_small = [](const TensorInfo& info) { return least_elements(info) <= kCheapElements; };
  const auto is_small_input = [&](const TensorInfo* input) { return !input || is_small(*input); };
  if (!std::ranges::all_of(inputs, is_small_input) || !std::ranges::all_of(outputs, is_small)) return;
  try {
    compute(op, inputs, outputs);
  } catch (const LimitError&) {
    return;  // It is left to the runs.
  }
}

Tensor fold(Value* value) {
  struct Visit {
    Value* value;
    size_t next_input = 0;
  };
  std::vector<Visit> path{{value}};
  while (!path.empty() && !value->data) {
    Visit& last = path.back();
    const Node* node = last.value->producer;
    if (!node || !is_foldable(node->op) || (last.value->depends_on_run && last.value != value)) {
      // An importer may ask about each value of a long chain, and would then walk it each time.
      for (const Visit& visit : path) visit.value->depends_on_run = true;
      return {};
    }
    if (last.next_input == node->inputs.size()) {
      evaluate_node(*node);
      path.pop_back();
    } else if (Value* input = node->input(last.next_input++); input && !input->data) {
      path.push_back({input});
    }
  }
  return value->data;
}

Tensor try_fold(Value* value) {
  try {
    return fold(value);
  } catch (const LimitError&) {
    return {};
  }
}

Tensor require_constant(Value* value, std::string_view what) {
  Tensor tensor = fold(value);
  if (!tensor)
    throw NeedsInputs(text(what, " must be a constant, or follow from the shapes and small inputs of a run"));
  return tensor;
}

}  // namespace ferrule
