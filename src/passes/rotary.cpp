#include <algorithm>
#include <array>
#include <cstring>

#include "ferrule/ops/attention.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "ops/compose.h"
#include "passes/axis_groups.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

using enum BinaryKind;

/// Steps between a table of angles and its use. The limit keeps a sweep linear.
constexpr int kMaxTableSteps = 10;

int64_t last_axis(const Value* value) { return std::ssize(value->shape) - 1; }

/// A Slice of the last axis alone.
struct Columns {
  Value* x = nullptr;
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;
  bool operator==(const Columns&) const = default;
};

/// With no `x` if `value` is something else.
Columns as_columns(const Value* value) {
  const auto* op = produced_by<Slice>(value);
  if (!op || !keeps_type(*value->producer) || !operand(value, 1)->data) return {};
  Value* x = operand(value);
  const auto place = std::ranges::find(op->axes, last_axis(x)) - op->axes.begin();
  if (place == std::ssize(op->axes) || !x->shape.back().known() || !value->shape.back().known()) return {};
  for (int64_t i = 0; i < std::ssize(op->axes); ++i) {
    const bool is_whole =
        value->shape[op->axes[i]] == x->shape[op->axes[i]] && (op->steps.empty() || op->steps[i] == 1);
    if (i != place && !is_whole) return {};
  }
  const int64_t start = integers(operand(value, 1)->data)[place];
  return {x, start < 0 ? start + x->shape.back().number() : start, value->shape.back().number(),
          op->steps.empty() ? 1 : op->steps[place]};
}

/// Two tensors that are joined along the last axis: one after the other, or element by element.
struct Joined {
  Value* first = nullptr;
  Value* second = nullptr;
  bool interleaved = false;
};

Joined as_joined(Value* value) {
  const Value* joined = before_reshapes(value);
  const auto* op = produced_by<Concat>(joined);
  if (!op || op->axis != last_axis(joined) || joined->producer->inputs.size() != 2) return {};
  if (!is_all_float32(*joined->producer)) return {};
  if (joined == value) return {operand(joined, 0), operand(joined, 1)};
  Dims half = value->shape;
  if (half.empty() || !half.back().known()) return {};
  half.back() = half.back() / 2;
  Dims stacked = half;
  if (stacked.size() == kMaxRank) return {};
  stacked.push_back(1);
  const auto part = [&](size_t k) {
    Value* x = operand(joined, k);
    return x->shape == stacked && is_reshaped(x) && operand(x)->shape == half ? operand(x) : nullptr;
  };
  return part(0) && part(1) ? Joined{part(0), part(1), true} : Joined{};
}

/// The tensor whose pairs have `first` and `second` as their members, and take up its whole rows; else null.
Value* paired_source(const Value* first, const Value* second, bool interleaved) {
  const Columns a = as_columns(first);
  if (!a.x || a.x->shape.back() != 2 * a.count || a.start != 0 || a.step != (interleaved ? 2 : 1)) return nullptr;
  return as_columns(second) == Columns{a.x, interleaved ? 1 : a.count, a.count, a.step} ? a.x : nullptr;
}

bool repeats_for_pairs(const Tensor& constant, bool interleaved) {
  const Tensor table = without_repeats(constant);
  const size_t axis = table.rank() - 1;
  const int64_t pairs = table.shape()[axis] / 2;
  if (pairs == 0) return true;
  const int64_t step = interleaved ? 2 : 1;
  const Tensor first = table.slice(axis, 0, pairs, step).clone();
  const Tensor second = table.slice(axis, interleaved ? 1 : pairs, pairs, step).clone();
  return first.size() > 0 && std::memcmp(first.data(), second.data(), first.byte_size()) == 0;
}

/// Whether the node treats every column alike, so that equal columns of its first input stay equal.
bool keeps_columns(const Node& node) {
  const Value* x = node.input(0);
  if (!x || x->rank() == 0 || x->shape.back() != node.output()->shape.back() || !is_uniform(x->type)) return false;
  if (const auto* op = node.as<Gather>()) return op->axis != last_axis(x);
  if (const auto* op = node.as<Slice>()) return !contains(op->axes, last_axis(x));
  if (const auto* op = node.as<Transpose>()) return op->order.back() == last_axis(x);
  return node.as<Unary>() || node.as<Cast>() || node.as<Expand>() || is_reshaped(node.output());
}

/// Whether both members of each pair are sure to meet the same element of `table`.
bool is_equal_within_pairs(Value* table, bool interleaved) {
  for (int count = 0; count < kMaxTableSteps; ++count) {
    if (table->data) return is_uniform(table->type) && repeats_for_pairs(table->data, interleaved);
    const Joined joined = as_joined(table);
    if (joined.first && joined.interleaved == interleaved) return joined.first == joined.second;
    const std::optional<Affine> step = affine_step(table);
    if (!step && !(table->producer && keeps_columns(*table->producer))) return false;
    table = step ? step->x : operand(table);
  }
  return false;
}

/// Whether `table` has `columns` for each row of `x`, without adding rows.
bool suits(const Value* table, const Value* x, Dim columns) {
  if (table->type != DataType::Float32 || table->rank() == 0 || table->shape.back() != columns) return false;
  Dims angles = x->shape;
  angles.back() = columns;
  return fits_into(table->shape, angles);
}

/// x * cos + join(-second, first) * sin, with tables as wide as x.
Value* match_swapped(Graph& graph, const Value* straight, const Value* crossed) {
  for (const auto [swapped, sin] : operand_orders(crossed, Mul)) {
    const auto [negated, first, interleaved] = as_joined(swapped);
    const std::optional<Affine> negation = negated ? affine_step(negated) : std::nullopt;
    if (!negation || negation->scale != -1 || negation->offset != 0) continue;
    Value* x = paired_source(first, negation->x, interleaved);
    for (const auto [other, cos] : operand_orders(straight, Mul)) {
      if (other != x || !suits(cos, x, x->shape.back()) || !suits(sin, x, x->shape.back())) continue;
      if (!is_equal_within_pairs(cos, interleaved) || !is_equal_within_pairs(sin, interleaved)) continue;
      const int64_t depth = x->shape.back().number();
      const int64_t step = interleaved ? 2 : 1;
      const auto once = [&](Value* table) { return slice(graph, table, -1, 0, depth / 2 * step, step); };
      return graph.add(Rotary{interleaved}, {x, once(cos), once(sin)});
    }
  }
  return nullptr;
}

bool is_product_of(const Value* value, const Value* a, const Value* b) {
  return is_binary(value, Mul) && std::ranges::is_permutation(value->producer->inputs, std::array{a, b});
}

/// join(first * cos - second * sin, first * sin + second * cos), with tables half as wide as x.
Value* match_joined(Graph& graph, Value* result) {
  const auto [difference, sum, interleaved] = as_joined(result);
  if (!is_binary(difference, Sub)) return nullptr;
  for (const auto [first, cos] : operand_orders(operand(difference, 0), Mul)) {
    for (const auto [second, sin] : operand_orders(operand(difference, 1), Mul)) {
      Value* x = paired_source(first, second, interleaved);
      if (!x || x->type != DataType::Float32) continue;
      if (!suits(cos, x, first->shape.back()) || !suits(sin, x, first->shape.back())) continue;
      for (const auto [a, b] : operand_orders(sum, Add)) {
        if (is_product_of(a, first, sin) && is_product_of(b, second, cos)) {
          return graph.add(Rotary{interleaved}, {x, cos, sin});
        }
      }
    }
  }
  return nullptr;
}

/// A rotation of the front of each row, joined with the rest.
Value* match_partial(Graph& graph, Value* result) {
  const auto [rotated, rest, interleaved] = as_joined(result);
  if (interleaved || !produced_by<Rotary>(rotated) || !is_read_once(rotated)) return nullptr;
  const Columns front = as_columns(operand(rotated));
  if (!front.x || front.start != 0 || front.step != 1 || front.x->type != DataType::Float32) return nullptr;
  const Columns back{front.x, front.count, front.x->shape.back().number() - front.count};
  return as_columns(rest) == back ? with_input(graph, *rotated->producer, 0, front.x) : nullptr;
}

}  // namespace

Value* recognize_rotary(Graph& graph, Node& node) {
  Value* result = node.output();
  if (result->type != DataType::Float32) return nullptr;
  for (const auto [straight, crossed] : operand_orders(result, Add)) {
    if (Value* rotated = match_swapped(graph, straight, crossed)) return rotated;
  }
  Value* rotated = match_joined(graph, result);
  return rotated ? rotated : match_partial(graph, result);
}

}  // namespace ferrule::passes
