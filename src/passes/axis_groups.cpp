#include "passes/axis_groups.h"

#include <algorithm>

#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "ops/compose.h"
#include "passes/match.h"

namespace ferrule::passes {
namespace {

/// Enough for what `regroup` makes of a reshape, and the limit keeps a sweep linear.
constexpr int kMaxReshapeRun = 6;

Ints all_axes(const Dims& shape) { return iota(0, std::ssize(shape)); }

Ints unit_axes(const Dims& shape) {
  Ints axes = all_axes(shape);
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] != 1; });
  return axes;
}

Dim size_of(const Dims& shape, const Ints& axes) { return product(permuted_shape(shape, axes)); }

/// Takes the smallest group off the front or the back of `rest`.
std::optional<AxisGroup> take_group(const Regrouping& reshape, AxisGroup& rest, bool front) {
  const auto part = [&](const Ints& axes, int64_t count) {
    return front ? Ints(axes.begin(), axes.begin() + count) : Ints(axes.end() - count, axes.end());
  };
  for (int64_t from_count = 1; from_count <= std::ssize(rest.from); ++from_count) {
    for (int64_t to_count = 1; to_count <= std::ssize(rest.to); ++to_count) {
      AxisGroup group{part(rest.from, from_count), part(rest.to, to_count)};
      if (size_of(reshape.from, group.from) != size_of(reshape.to, group.to)) continue;
      std::erase_if(rest.from, [&](int64_t axis) { return contains(group.from, axis); });
      std::erase_if(rest.to, [&](int64_t axis) { return contains(group.to, axis); });
      return group;
    }
  }
  return std::nullopt;
}

/// The sizes of `axes`, with -1 for a symbol.
Ints sizes_or_free(const Dims& shape, const Ints& axes) {
  Ints sizes;
  for (const int64_t axis : axes) sizes.push_back(shape[axis].known() ? shape[axis].number() : -1);
  return sizes;
}

}  // namespace

Regrouping Regrouping::of(const Node& node) {
  Regrouping reshape{node.input(0)->shape, node.output()->shape};
  const auto find_free_axis = [&](const auto& sizes, int64_t first_axis) {
    for (int64_t i = 0; i < std::ssize(sizes); ++i) {
      if (sizes[i] == -1) reshape.free_axis = first_axis + i;
    }
  };
  if (const auto* split = node.as<Unflatten>()) find_free_axis(split->sizes, split->axis);
  if (node.as<Reshape>()) {
    if (const auto sizes = small_integers(*node.input(1))) find_free_axis(*sizes, 0);
  }
  return reshape;
}

std::optional<AxisGroups> Regrouping::groups() const {
  const auto is_empty = [](const Dims& shape) { return std::ranges::count(shape, Dim(0)) > 0; };
  if (is_empty(from) || is_empty(to)) return std::nullopt;
  AxisGroup rest{without_unit_axes(all_axes(from), from), without_unit_axes(all_axes(to), to)};
  AxisGroups groups;
  while (auto group = take_group(*this, rest, true)) groups.push_back(*std::move(group));
  const auto middle = std::ssize(groups);
  while (auto group = take_group(*this, rest, false)) groups.insert(groups.begin() + middle, *std::move(group));
  if (rest.from.empty() && rest.to.empty()) return groups;
  if (rest.from.empty() || !contains(rest.to, free_axis)) return std::nullopt;
  groups.insert(groups.begin() + middle, rest);
  return groups;
}

Value* regroup(Graph& graph, Value* x, const Dims& to, int64_t free_axis) {
  if (x->shape == to) return x;
  const std::optional<AxisGroups> groups = Regrouping{x->shape, to, free_axis}.groups();
  if (!groups) return nullptr;
  const Ints sizes = sizes_or_free(to, all_axes(to));
  if (std::ranges::count(sizes, -1) <= 1 && all_known(x->shape)) return reshape(graph, x, sizes);
  for (const AxisGroup& group : *groups) {
    if (std::ranges::count(sizes_or_free(to, group.to), -1) > 1) return nullptr;
  }

  // One group at a time, since a single -1 is ambiguous once another axis is empty.
  x = squeeze(graph, x, unit_axes(x->shape));
  int64_t axis = 0;
  for (const AxisGroup& group : *groups) {
    if (group.from.size() > 1) x = graph.add(Flatten{axis, axis + std::ssize(group.from)}, {x});
    if (group.to.size() > 1) x = graph.add(Unflatten{axis, sizes_or_free(to, group.to)}, {x});
    axis += std::ssize(group.to);
  }
  return unsqueeze(graph, x, unit_axes(to));
}

Dims permuted_shape(const Dims& shape, const Ints& order) {
  Dims result;
  for (const int64_t axis : order) result.push_back(shape[axis]);
  return result;
}

Ints without_unit_axes(Ints axes, const Dims& shape) {
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  return axes;
}

Value* permute(Graph& graph, Value* x, const Ints& order) {
  const auto* earlier = produced_by<Transpose>(x);
  if (!earlier || !keeps_type(*x->producer)) return transpose(graph, x, order);
  Ints joined;
  for (const int64_t axis : order) joined.push_back(earlier->order[axis]);
  return transpose(graph, operand(x), joined);
}

Value* permute_operand(Graph& graph, Value* x, const Ints& order) {
  const bool is_scalar = x->rank() < order.size() && product(x->shape) == 1;
  return is_scalar ? x : permute(graph, with_rank(graph, x, order.size()), order);
}

Value* before_reshapes(Value* value) {
  for (int count = 0; count < kMaxReshapeRun && is_reshaped(value); ++count) value = operand(value);
  return value;
}

Value* reshaped_from(Value* value, const Dims& shape) {
  for (const Value* first = before_reshapes(value); value != first;) {
    value = operand(value);
    if (value->shape == shape) return value;
  }
  return nullptr;
}

Value* transposed_source(Value* value) {
  Value* source = before_reshapes(value);
  if (source == value || !produced_by<Transpose>(source) || !keeps_type(*source->producer)) return nullptr;
  while (value != source) {
    value = operand(value);
    if (!is_read_once(value)) return nullptr;
  }
  return source;
}

}  // namespace ferrule::passes
