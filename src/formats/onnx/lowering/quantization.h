#pragma once

#include "ops/term.h"

namespace ferrule::onnx {

/// Lines up a scale or a zero point, which may be null, with `x`: one number for all of it, or a vector along `axis`.
/// Any other shape broadcasts as it is.
Term along_axis(Term parameter, Term x, int64_t axis);

/// An integer product in real numbers: the sums, times the scales of both operands, plus a bias that may be null.
Term scaled_product(Term a, Term a_scale, Term a_zero_point, Term b, Term b_scale, Term b_zero_point, Term bias);

}  // namespace ferrule::onnx
