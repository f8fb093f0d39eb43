#pragma once

#include "quantize/scheme.h"

namespace ferrule::quantizer {

/// Only the weights of matrix products, in blocks of `bits`. The wide form of 4 bits is 8, and that of 8 is float.
std::unique_ptr<Scheme> make_block_scheme(const Observer& observer, const Model& model, const Samples& samples,
                                          int bits);

}  // namespace ferrule::quantizer
