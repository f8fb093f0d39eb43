#pragma once

#include "ferrule/ops/op.h"

// Operators that pick elements by their values.
//
// No output's shape depends on a large input's elements. Where the number of results does, the operator fills the
// front of an output of the largest possible size, and gives the count as another; a Slice by that count follows.
namespace ferrule {

/// Inputs: x, and k as one integer. Outputs: the values in order, and their int64 indices. Ties keep their order,
/// and NaN is larger than any number.
struct TopK {
  int64_t axis = 0;
  bool largest = true;
  FERRULE_OP(TopK, axis, largest);
};

/// Outputs: the int64 indices [element count, rank] of the elements that are not zero, and their count [1].
struct NonZero {
  FERRULE_OP(NonZero);
};

/// Finds the distinct slices x[i], in ascending order or else in order of first occurrence. Outputs, all int64 and as
/// long as x: where each first occurs, which of them each slice of x is, and how often each occurs; then their count
/// [1].
struct Unique {
  bool sorted = true;
  FERRULE_OP(Unique, sorted);
};

}  // namespace ferrule
