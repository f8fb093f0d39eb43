#pragma once

#include "ferrule/ops/window.h"

namespace ferrule {

/// Inputs: x [batch, spatial..., in], weights [out, kernel..., in / groups], optional bias [out]. Quantised operands
/// mean what docs/quantization.md says. Plain integers may have zero points at inputs 3 and 4, and give int32.
struct Conv {
  Window window;
  int64_t groups = 1;
  FERRULE_OP(Conv, window, groups);
};

/// The gradient of a Conv with this window. Inputs: x [batch, spatial..., in], weights [in, kernel..., out / groups],
/// optional bias [out], and at input 5 optional spatial sizes for the output, from which the padding then follows.
/// Quantised weights may have a scale for each index of their last axis.
struct ConvTranspose {
  Window window;
  int64_t groups = 1;
  /// Extra positions at the end of each spatial axis.
  Ints output_padding;
  FERRULE_OP(ConvTranspose, window, groups, output_padding);

  static constexpr size_t kOutputSizes = 5;
  /// The window of the forward convolution, whose `input` is this operator's output. A pad may be negative.
  WindowAxis along(size_t axis, int64_t input, int64_t kernel, int64_t output) const;
};

}  // namespace ferrule
