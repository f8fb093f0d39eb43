#pragma once

#include "ferrule/ops/op.h"

// Operators that read or write at given indices. An index may count from the end; one out of range fails the run.
namespace ferrule {

/// Inputs: x, indices. The output has the shape x[:axis] + indices[batch_axes:] + x[axis + 1:]. Rows of a table that is
/// quantised along any axis may be gathered into floats, which is the default type for such a table.
struct Gather {
  int64_t axis = 0;
  int64_t batch_axes = 0;
  FERRULE_OP(Gather, axis, batch_axes);
};

/// Inputs: x, and indices of the same rank, each of which replaces its own position along `axis`.
struct GatherElements {
  int64_t axis = 0;
  FERRULE_OP(GatherElements, axis);
};

/// Inputs: x, and indices whose last axis holds positions along the axes of x that follow the batch axes.
struct GatherNd {
  int64_t batch_axes = 0;
  FERRULE_OP(GatherNd, batch_axes);
};

/// How an update meets the element that is there.
FERRULE_ENUM(ScatterMode, Replace, Add, Mul, Min, Max)

/// A copy of x with updates. Inputs: x, indices as for GatherElements, updates.
struct ScatterElements {
  int64_t axis = 0;
  ScatterMode mode{};
  FERRULE_OP(ScatterElements, axis, mode);
};

/// A copy of x with updates. Inputs: x, indices as for GatherNd, updates.
struct ScatterNd {
  ScatterMode mode{};
  FERRULE_OP(ScatterNd, mode);
};

}  // namespace ferrule
