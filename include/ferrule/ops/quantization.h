#pragma once

#include "ferrule/ops/op.h"

// Quantisation whose parameters are tensors, and whose integers are plain. Where the parameters are constants, a pass
// moves them into the types.
namespace ferrule {

/// saturate(round_even(x / scale) + zero_point). Inputs: x, scale, optional zero point. The parameters broadcast to
/// the shape of x, after each has been repeated `block_size` times along `axis` if that is not 0.
struct Quantize {
  DataType to{};
  int64_t axis = 0;
  int64_t block_size = 0;
  FERRULE_OP(Quantize, to, axis, block_size);
};

/// (x - zero_point) * scale, in the type of the scale. The inputs are as for Quantize.
struct Dequantize {
  int64_t axis = 0;
  int64_t block_size = 0;
  FERRULE_OP(Dequantize, axis, block_size);
};

/// How parameters follow from the range of the values, which is first widened to include 0.
///
/// `Unsigned` is ONNX's DynamicQuantizeLinear: uint8, with ties to even. The other two are TFLite's hybrid operators':
/// int8, with ties away from zero. `Symmetric` maps the largest magnitude to 127, with a zero point of 0.
FERRULE_ENUM(DynamicScheme, Unsigned, Symmetric, Asymmetric)

/// Quantises x with parameters for each index of its first `outer_axes` axes. Outputs: the integers, the float32
/// scales and the zero points. The last two have the rank of x, with size 1 along the other axes.
struct DynamicQuantize {
  DynamicScheme scheme{};
  int64_t outer_axes = 0;
  FERRULE_OP(DynamicQuantize, scheme, outer_axes);

  struct Parameters {
    float scale;
    int32_t zero_point;
    /// What TFLite's schemes multiply by. It is not always the rounded `1 / scale`.
    float inverse_scale;
  };
  Parameters parameters(float lowest, float highest) const;
  /// The stored integer for one element.
  int32_t apply(float x, const Parameters& parameters) const;
};

}  // namespace ferrule
