#pragma once

#include "quantize/int8/histogram.h"
#include "quantize/int8/placement.h"
#include "quantize/measure/observer.h"

namespace ferrule::quantizer {

/// How activations are rounded, by the values' ids.
struct Ranges {
  /// For each tensor that a node on integers reads or gives.
  std::vector<Rounding> fixed;
  /// For the inputs of matrix products, where a scale for each row measures better.
  std::vector<std::optional<Rounding>> by_rows;
};

Ranges choose_ranges(const Observer& observer, const Graph& graph, const Placement& placement, const Samples& samples);

}  // namespace ferrule::quantizer
