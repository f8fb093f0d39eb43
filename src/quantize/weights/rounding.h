#pragma once

#include "quantize/weights/hessian.h"

namespace ferrule::quantizer {

/// The numbers that weights may be rounded to: a code times the scale of its block.
struct Grid {
  /// From -127 to 127, with a scale for each row.
  static Grid by_rows(const Matrix& weights);
  /// With codes of `bits`, and scales that float16 holds. `block` divides the columns. Each scale is fitted for the
  /// least error, and is negative where that puts the largest weight on the longer side of the codes.
  static Grid by_blocks(const Matrix& weights, const Hessian& hessian, int bits, int64_t block, int threads);

  Codes codes;
  int64_t block;
  /// For each block of each row.
  Floats scales;
};

/// The codes, as int8 [rows, columns]. Each weight's rounding error is fed back into the weights of its row that are
/// still to be rounded, as far as their inputs are correlated with its own. This is GPTQ, in the form of Babai's
/// nearest plane algorithm, which needs no inverse.
Tensor round_with_feedback(const Matrix& weights, const Grid& grid, const Hessian& hessian, int threads);

}  // namespace ferrule::quantizer
