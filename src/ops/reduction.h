#pragma once

#include "ferrule/ops/reduction.h"
#include "graph/op.h"

namespace ferrule {

/// A tensor seen as rows that run over `axes`, one for each index of the other axes.
struct RowsOver {
  RowsOver(const Shape& shape, const Ints& axes);
  /// Permuted by this, a tensor has its rows one after another.
  Ints order;
  int64_t count = 1;
  int64_t length = 1;
};

}  // namespace ferrule
