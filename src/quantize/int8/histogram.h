#pragma once

#include "ferrule/ops/elementwise.h"
#include "ferrule/tensor.h"

namespace ferrule::quantizer {

/// A way to round a tensor to uint8, and the mean squared error that it gives.
struct Rounding {
  ElementType type;
  double noise = 0;
};

/// Counts numbers by their sign, their exponent and their first few bits, so it needs no range ahead of the data.
class Histogram {
 public:
  void add(const Tensor& x);
  /// The range with the least error: a wider one has coarser steps, and a narrower one clips. If only `then` reads the
  /// tensor, the error is that of its results, so a tail in which it is flat may be clipped. The squared errors of
  /// clipping count `clipping_weight` times.
  Rounding best_rounding(const Unary* then, double clipping_weight) const;

 private:
  std::vector<uint64_t> counts_;
  float lowest_ = 0;
  float highest_ = 0;
};

/// Measures how well each row of a tensor would be rounded with a scale of its own, which a run works out as
/// `max(highest / (255 - zero point), -lowest / zero point)`.
class RowScales {
 public:
  void add(const Tensor& x);
  /// Its type has the scale 1.
  Rounding best_rounding() const;

 private:
  /// The first suits a symmetric tensor, and the last the results of a ReLU.
  static constexpr std::array<int32_t, 5> kZeroPoints{128, 64, 32, 16, 1};
  std::array<double, kZeroPoints.size()> squares_{};
  double rows_ = 0;
};

}  // namespace ferrule::quantizer
