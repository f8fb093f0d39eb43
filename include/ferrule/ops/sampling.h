#pragma once

#include "ferrule/ops/resize.h"

// Operators that read channels-last images at positions which a run gives.
namespace ferrule {

/// What a grid's numbers mean. With `Edges`, -1 and 1 are the image's outer edges; with `Centers`, they are the centres
/// of its outermost pixels; `Pixels` are indices.
FERRULE_ENUM(GridUnits, Edges, Centers, Pixels)
/// What lies outside the image.
FERRULE_ENUM(GridPadding, Zeros, Border, Reflection)

/// Inputs: x [batch, spatial..., channels], and a grid [batch, points..., spatial rank] whose positions list the last
/// spatial axis first. The output is [batch, points..., channels].
struct GridSample {
  Interpolation interpolation = Interpolation::Linear;
  GridPadding padding{};
  GridUnits units{};
  FERRULE_OP(GridSample, interpolation, padding, units);
};

/// Pools regions to `height` by `width` bins, from bilinear samples. Inputs: x [batch, height, width, channels], the
/// regions [count, 4] as (x1, y1, x2, y2), which `scale` turns into pixels, and each one's index in the batch [count].
struct RoiAlign {
  int64_t height = 1;
  int64_t width = 1;
  float scale = 1;
  /// Along each axis of a bin; 0 takes about one for each pixel.
  int64_t samples = 0;
  /// Whether pixels have their centres at the halves. If not, a region is also at least one pixel wide and high.
  bool half_pixel = false;
  /// Takes the largest weighted pixel of all the samples, as ONNX does, instead of their mean.
  bool max = false;
  FERRULE_OP(RoiAlign, height, width, scale, samples, half_pixel, max);
};

/// The maximum over each bin, with regions and bins rounded to whole pixels; 0 for an empty bin. The inputs are as for
/// RoiAlign, and a region includes its last row and column.
struct RoiPool {
  int64_t height = 1;
  int64_t width = 1;
  float scale = 1;
  FERRULE_OP(RoiPool, height, width, scale);
};

}  // namespace ferrule
