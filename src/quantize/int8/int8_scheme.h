#pragma once

#include "quantize/scheme.h"

namespace ferrule::quantizer {

/// Weights and activations in 8 bits. A layer's wide form is float.
std::unique_ptr<Scheme> make_int8_scheme(const Observer& observer, const Samples& samples);

}  // namespace ferrule::quantizer
