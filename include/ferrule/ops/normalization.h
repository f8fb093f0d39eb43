#pragma once

#include "ferrule/ops/op.h"

namespace ferrule {

/// softmax(beta * x), or its logarithm.
struct Softmax {
  int64_t axis = 0;
  bool log = false;
  float beta = 1;
  FERRULE_OP(Softmax, axis, log, beta);
  std::optional<Op> permuted(const Ints& order) const;

  /// Replaces one row along the axis with its results.
  void apply(std::span<double> row) const;
};

/// (x - mean) / sqrt(variance + epsilon) * scale + bias, with the statistics taken over `axes`: layer, instance and
/// group norms. Without `center` the mean is taken as 0, which is RMS norm. The optional inputs scale and bias
/// broadcast to the shape of x.
struct Normalize {
  Ints axes;
  float epsilon = 0;
  bool center = true;
  FERRULE_OP(Normalize, axes, epsilon, center);
};

}  // namespace ferrule
