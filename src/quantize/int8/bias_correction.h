#pragma once

#include "quantize/int8/assemble.h"

namespace ferrule::quantizer {

/// Rounding and clipping shift the mean of a channel, and no later average takes that away. This measures the means of
/// each layer's input in the quantised network, from first to last, and moves its bias to make up for their shifts.
void correct_biases(const Observer& observer, const Graph& source, const Placement& placement, const Ranges& ranges,
                    const Samples& samples, std::vector<Int8Constants>& constants);

}  // namespace ferrule::quantizer
