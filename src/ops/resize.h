#pragma once

#include "ferrule/ops/resize.h"
#include "graph/op.h"

namespace ferrule {

/// For each output position along an axis: `width` input positions, all inside the input, and their weights.
struct ResizeTaps {
  int64_t width = 0;
  Ints positions;
  std::vector<double> weights;
  /// The output positions that a crop maps outside the input.
  std::vector<bool> outside;
};

}  // namespace ferrule
