#pragma once

#include "ferrule/ops/op.h"

namespace ferrule {

FERRULE_ENUM(Interpolation, Nearest, Linear, Cubic)
/// How an output position maps to an input position. `HalfPixelNearest` is (x + 0.5) / scale; the rest are ONNX's.
FERRULE_ENUM(Coordinates, HalfPixel, HalfPixelSymmetric, PytorchHalfPixel, AlignCorners, Asymmetric, HalfPixelNearest,
             CropAndResize)
FERRULE_ENUM(Rounding, HalfDown, HalfUp, Floor, Ceil)
/// Whether given sizes are met exactly, or bound one scale that all the axes share.
FERRULE_ENUM(AspectRatio, Stretch, NotLarger, NotSmaller)

struct ResizeTaps;

/// Inputs: x; for each of `axes` either a size (integers) or a scale (floats); and for `CropAndResize` the region, as
/// all the starts and then all the ends.
struct Resize {
  Ints axes;
  Interpolation interpolation{};
  Coordinates coordinates{};
  Rounding rounding{};
  AspectRatio aspect_ratio{};
  float cubic_coefficient = -0.75F;
  bool exclude_outside = false;
  bool antialias = false;
  float extrapolation = 0;
  /// Whether positions are multiplied by input / output, as in TFLite, or divided by output / input, as in ONNX. In
  /// float32 the two can round to different sides of a whole number, and so pick different nearest neighbours.
  bool multiplies = false;
  FERRULE_OP(Resize, axes, interpolation, coordinates, rounding, aspect_ratio, cubic_coefficient, exclude_outside,
             antialias, extrapolation, multiplies);
  std::optional<Op> permuted(const Ints& order) const;

  /// The taps along `axes[index]`. `target` and `region` are inputs 1 and 2.
  ResizeTaps taps(size_t index, const Shape& input, const Shape& output, const Tensor& target,
                  const Tensor& region) const;
};

}  // namespace ferrule
