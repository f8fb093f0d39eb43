#pragma once

#include "quantize/measure/observer.h"

namespace ferrule::quantizer {

/// A tensor has one scale, so a channel with a small range gets few steps. This divides each channel by a factor, and
/// multiplies the weights that read it by the same, which leaves the model's results as they were.
///
/// Where only layers make the tensor, through operators that such factors pass, their weights take the division: that
/// is cross-layer equalisation. The input of any other matrix product gets a Mul, as in SmoothQuant.
void equalize(const Observer& observer, Graph& graph, const Samples& samples);

}  // namespace ferrule::quantizer
