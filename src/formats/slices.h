#pragma once

#include "ferrule/ops/movement.h"
#include "ops/term.h"

namespace ferrule {

/// Gathers one Slice, axis by axis. A bound is a vector of one element, or null for the end of the axis.
class SliceBuilder {
 public:
  explicit SliceBuilder(Graph& graph) : graph_(graph) {}

  void add(int64_t axis, Value* start, Value* end, int64_t step = 1);
  Value* apply(Value* x);

 private:
  Graph& graph_;
  Slice slice_;
  Values starts_;
  Values ends_;
};

/// Bit `k` of each says what entry `k` of a strided slice is, in Python's terms.
struct SliceMasks {
  uint32_t open_start;
  uint32_t open_end;
  uint32_t ellipsis;
  uint32_t new_axis;
  uint32_t single_index;
};

/// Python's indexing of the first `rank` axes. An entry is a range, unless a mask makes it something else.
Term strided_slice(Term x, size_t rank, Term starts, Term ends, const Ints& steps, const SliceMasks& masks);

}  // namespace ferrule
