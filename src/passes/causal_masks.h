#pragma once

#include <optional>

#include "graph/graph.h"

namespace ferrule::passes {

/// A mask that has one value for the keys up to each query's place, and another for those after it.
struct CausalMask {
  double up_to_query;
  double after_query;
};

/// Whether `mask` is provably that, for scores of this shape whose last query has the place of the last key. It may be
/// a constant, or be computed from the sizes in any of the usual ways: by Trilu, or by comparing two ranges.
std::optional<CausalMask> as_causal_mask(const Value* mask, const Dims& scores);

}  // namespace ferrule::passes
