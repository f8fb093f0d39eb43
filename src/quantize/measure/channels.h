#pragma once

#include "quantize/measure/observer.h"

namespace ferrule::quantizer {

/// What one channel of a tensor, an index of its last axis, has held.
struct Channel {
  /// Both include 0.
  float lowest = 0;
  float highest = 0;
  double mean = 0;
  double mean_square = 0;
};
using Channels = std::vector<Channel>;

/// For each of the values, whose last axes have fixed sizes.
std::vector<Channels> measure_channels(const Observer& observer, const Graph& graph, const Values& values,
                                       const Samples& samples, std::string_view stage);

}  // namespace ferrule::quantizer
