#pragma once

#include <optional>

#include "graph/graph.h"

// Reasoning about reshapes and transposes whose sizes may be symbols.
namespace ferrule::passes {

/// Axes before and after a reshape that hold the same elements. Axes of size 1 belong to no group.
struct AxisGroup {
  Ints from;
  Ints to;
};
using AxisGroups = std::vector<AxisGroup>;

/// A reshape, seen from its two ends.
struct Regrouping {
  Dims from;
  Dims to;
  /// The axis of `to` that takes whatever size remains, or -1.
  int64_t free_axis = -1;

  /// Of a node of the kind `Reshaping`.
  static Regrouping of(const Node& node);
  /// The smallest groups, in order; none if the symbols do not prove any such grouping.
  std::optional<AxisGroups> groups() const;
};

/// `x` with the shape `to`, made without computing sizes at run time; null, with nothing added, if that cannot be done.
Value* regroup(Graph& graph, Value* x, const Dims& to, int64_t free_axis = -1);

Dims permuted_shape(const Dims& shape, const Ints& order);
/// `axes`, less those that have size 1 in `shape`. Orders that agree in these lay the elements out alike.
Ints without_unit_axes(Ints axes, const Dims& shape);
/// `x.permute(order)`, joined with the Transpose that makes `x` if there is one.
Value* permute(Graph& graph, Value* x, const Ints& order);
/// The same for an operand that is broadcast to the rank of `order`.
Value* permute_operand(Graph& graph, Value* x, const Ints& order);

/// Where a short run of reshapes that ends in `value` starts; `value` itself if there is none.
Value* before_reshapes(Value* value);
/// The nearest value on that run that has `shape`; else null.
Value* reshaped_from(Value* value, const Dims& shape);
/// The result of a Transpose that becomes `value` through reshapes, and is used for nothing else; else null.
Value* transposed_source(Value* value);

}  // namespace ferrule::passes
