#include <algorithm>

#include "ferrule/ops/movement.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

bool has_no_padding(const Window& window) {
  const auto is_zero = [](int64_t width) { return width == 0; };
  return window.padding == Padding::Explicit && std::ranges::all_of(window.pads_begin, is_zero) &&
         std::ranges::all_of(window.pads_end, is_zero);
}

/// `window` widened by the Pad that makes `padded`, if that only adds real zeros along the spatial axes.
std::optional<Window> widened_window(const Window& window, const Value* padded) {
  const auto* pad = produced_by<Pad>(padded);
  if (!pad || pad->mode != PadMode::Constant || !keeps_type(*padded->producer) || !is_real(padded->type)) return {};
  if (!operand(padded, 1)->data || (operand(padded, 2) && uniform_value(operand(padded, 2)) != 0.0)) return {};
  if (window.padding != Padding::Explicit || window.ceil) return {};

  const size_t spatial_rank = padded->rank() - 2;
  Window result = window;
  result.pads_begin.resize(spatial_rank);
  result.pads_end.resize(spatial_rank);
  const Ints widths = integers(operand(padded, 1)->data);
  for (size_t i = 0; i < pad->axes.size(); ++i) {
    const int64_t before = widths[i];
    const int64_t after = widths[pad->axes.size() + i];
    if (before == 0 && after == 0) continue;
    const auto axis = static_cast<size_t>(pad->axes[i]);
    if (axis == 0 || axis > spatial_rank || std::min(before, after) < 0 || std::max(before, after) > INT16_MAX)
      return {};
    result.pads_begin[axis - 1] += before;
    result.pads_end[axis - 1] += after;
  }
  return result;
}

bool is_never_negative(const Value* value) {
  const ElementType& type = value->type;
  if (is_quantized(type) && zero_point_of(type) == range_of(type.data_type()).lowest) return true;
  const auto* clamp = produced_by<Unary>(value);
  return clamp && clamp->kind == UnaryKind::Clamp && clamp->alpha >= 0 && clamp->beta >= 0;
}

std::optional<Op> padded_pool(Pool pool, const Window& window, const Value* x) {
  if (pool.kind == PoolKind::Max) {
    if (!is_never_negative(x)) return std::nullopt;
  } else {
    if (!pool.count_padding && !has_no_padding(pool.window)) return std::nullopt;
    pool.count_padding = true;
  }
  pool.window = window;
  return always_meets_input(pool) ? std::optional<Op>(pool) : std::nullopt;
}

}  // namespace

Value* fold_padding(Graph& graph, Node& node) {
  const auto* conv = node.as<Conv>();
  const auto* pool = node.as<Pool>();
  if (!conv && !pool) return nullptr;
  const std::optional<Window> window = widened_window(conv ? conv->window : pool->window, node.input(0));
  if (!window) return nullptr;
  Values inputs = node.inputs;
  inputs[0] = operand(inputs[0]);
  const std::optional<Op> op = conv ? Conv{*window, conv->groups} : padded_pool(*pool, *window, inputs[0]);
  return op ? add_like(graph, node, *op, inputs)->output() : nullptr;
}

Value* global_pool_as_reduce(Graph& graph, Node& node) {
  const auto* pool = node.as<Pool>();
  if (!pool || !is_real(node.output()->type)) return nullptr;
  const Value* x = node.input(0);
  for (size_t axis = 0; axis < pool->kernel.size(); ++axis) {
    const int64_t kernel = pool->kernel[axis];
    if (x->shape[axis + 1] != kernel || node.output()->shape[axis + 1] != 1) return nullptr;
    const WindowAxis way = pool->window.along(axis, kernel, kernel);
    if (way.dilation != 1 || way.pad_begin != 0) return nullptr;
  }
  const ReduceKind kind = pool->kind == PoolKind::Max ? ReduceKind::Max : ReduceKind::Mean;
  return add_like(graph, node, Reduce{kind, iota(1, std::ssize(x->shape) - 1)}, node.inputs)->output();
}

}  // namespace ferrule::passes
