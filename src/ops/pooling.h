#pragma once

#include "ferrule/ops/pooling.h"
#include "ops/window.h"
#include "tensor/dim.h"

namespace ferrule {

/// The shape of the output.
Dims pool_shape(const Pool& pool, Dims input);
WindowAxes pool_axes(const Pool& pool, const Shape& input);
/// Whether no window can lie in the padding alone.
bool always_meets_input(const Pool& pool);
/// What an average divides by, with the window at `place`.
double counted_taps(const WindowAxes& axes, const Shape& place, bool count_padding);

}  // namespace ferrule
