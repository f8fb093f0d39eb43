#include "backends/cpu/conv/support.h"

#include <cmath>
#include <numeric>

#include "backends/cpu/conv/layers.h"
#include "backends/cpu/conv/node_shapes.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/sequence.h"
#include "ferrule/ops/matmul.h"

namespace ferrule::cpu {
namespace {

/// Whether each zero point holds for some rows in turn, which for a convolution are whole images.
bool zero_points_follow_rows(const Node& node) {
  const Value* zero_points = node.input(kInputZeroPoint);
  if (!zero_points || product(zero_points->shape) == 1) return true;
  const Dims& input = node.input(kInput)->shape;
  if (zero_points->rank() != input.size()) return false;
  const size_t most = node.as<MatMul>() ? input.size() - 1 : 1;
  size_t axis = 0;
  while (axis < most && zero_points->shape[axis] == input[axis]) ++axis;
  return product(zero_points->shape, axis, input.size()) == 1;
}

}  // namespace

bool are_finite(const Tensor& weights) {
  constexpr int64_t kAtOnce = 256;
  std::array<float, kAtOnce> values;
  bool finite = true;
  // In the order of memory, in which a constant that is a transposed view is still one run.
  Shape axes(weights.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, std::greater(), [&](int64_t axis) { return weights.strides()[axis]; });
  const Tensor run = weights.reinterpret(weights.data_type()).permute(axes).reshape({weights.size()});
  for (int64_t first = 0; first < run.size() && finite; first += kAtOnce) {
    const int64_t count = std::min(kAtOnce, run.size() - first);
    read_floats(run.slice(0, first, count), values.data());
    for (const float value : std::span(values).first(count)) finite &= std::isfinite(value);
  }
  return finite;
}

bool has_short_steps(const Node& node) {
  const Window* window = window_of(node);
  if (!window) return true;
  const auto is_short = [](int64_t step) { return step <= 1 << 16; };
  const auto are_short = [&](const Ints* steps) { return std::ranges::all_of(*steps, is_short); };
  return std::ranges::all_of(std::array{&window->strides, &window->dilations}, are_short);
}

std::string layer_refusal(const Node& node) {
  if (!has_short_steps(node)) return "a stride or a dilation is too large";
  if (window_of(node) && node.input(0)->rank() > 4) return "it has no such kernel for more than two spatial axes";
  if (const auto* pool = node.as<Pool>()) {
    const ElementType& type = node.input(0)->type;
    if (!node.input(0)->shape.back().known()) return "the number of channels is not fixed";
    if (std::ranges::any_of(pool->kernel, [](int64_t size) { return size > 1 << 16; }))
      return "the window is too large";
    const bool is_plain_byte = size_of(type) == 1 && !is_real(type) && type != DataType::Bool;
    return is_plain_byte && type == node.output()->type ? "" : refusal_unless_like_floats(node);
  }
  const Dims& weights = node.input(kWeights)->shape;
  if (!all_known(weights) || product(weights) == 0) return "the shape of the weights is not fixed";
  if (node.as<MatMul>() && product(weights, 0, weights.size() - 2) != 1) return "the weights have a batch";
  if (!zero_points_follow_rows(node)) return "the zero points vary within a sum";
  if (const auto* transposed = node.as<ConvTranspose>()) {
    const Window& window = transposed->window;
    const int64_t phases = window.stride(0) * (weights.size() == 4 ? window.stride(1) : 1);
    if (phases > 1024 || node.input(kInputZeroPoint) || node.input(kWeightZeroPoint)) return "it has no such kernel";
  }
  return product_refusal(node, channel_axis(node));
}

bool keeps_halves(const Node& node, const Draft& draft) {
  if (!draft.fusion.options.allows_16_bit_floats || !draft.kernels.half) return false;
  const ElementType& input = node.input(0)->type;
  const ElementType& output = node.output()->type;
  const bool are_halves = input == DataType::Float16 && output == DataType::Float16;
  if (const auto* pool = node.as<Pool>()) return are_halves && pool->kind == PoolKind::Max;
  if (!node.as<Conv>() || !has_constant_filters(node) || !is_float(node.input(kWeights)->type.data_type()))
    return false;
  const auto is_pair = [](const ElementType& a, const ElementType& b) {
    return a == DataType::Float16 && b == DataType::Float32;
  };
  return are_halves || (node.as<Conv>()->groups == 1 && (is_pair(input, output) || is_pair(output, input)));
}

bool works_in_rings(const Node& node, const Draft& draft) {
  if ((!node.as<Conv>() && !node.as<Pool>()) || node.input(0)->rank() != 4 || lone_axis(node)) return false;
  const ElementType& input = node.input(0)->type;
  const ElementType& output = node.output()->type;
  if (keeps_halves(node, draft)) return node.as<Pool>() || !has_winograd_window(node);
  if (node.as<Pool>()) return is_coded(input) && input == output;
  const ProductKind kind(node, 0);
  return has_constant_filters(node) && !has_winograd_window(node) && kind.input == input && kind.output == output &&
         !kind.zero_points_vary;
}

bool repays_input_scales(const Node& node, const Draft& draft) {
  if (!node.as<Conv>() || !layer_refusal(node).empty() || !works_in_rings(node, draft) ||
      draft.fusion.options.allows_16_bit_floats)
    return false;
  const FilterShape shape = filter_shape(node);
  const Dim pixels = product(node.output()->shape, 1, 3);
  return node.input(kWeights)->type == DataType::Float32 && shape.groups * shape.height * shape.width == 1 &&
         (!pixels.known() || pixels.number() >= 4 * shape.outputs);
}

}  // namespace ferrule::cpu
