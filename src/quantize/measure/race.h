#pragma once

#include <array>

#include "quantize/measure/observer.h"

namespace ferrule::quantizer {

/// The seconds of a run of each model. They take turns, so that a busy machine slows both alike.
std::array<double, 2> race(const Observer& observer, const Model& first, const Model& second, const Tensors& inputs);

}  // namespace ferrule::quantizer
