#pragma once

#include <array>

#include "ferrule/ops/sampling.h"

namespace ferrule {

/// A pixel along one axis, and its share of a sample.
struct PixelTap {
  int64_t index;
  double weight;
};

/// What GridSample reads along an axis of `pixels`: only the taps that lie inside the image, so none for a coordinate
/// that is not a number.
struct GridTaps {
  GridTaps(const GridSample& op, double coordinate, int64_t pixels);

  const PixelTap* begin() const { return taps.data(); }
  const PixelTap* end() const { return taps.data() + count; }

  std::array<PixelTap, 4> taps;
  size_t count = 0;
};

}  // namespace ferrule
