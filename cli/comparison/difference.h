#pragma once

#include "ferrule/tensor.h"

namespace ferrule::cli {

/// How far a tensor is from the one that was expected, as real numbers, over any number of runs. A different shape, or
/// an infinity or a NaN on one side only, is infinitely far.
class Difference {
 public:
  void add(const Tensor& actual, const Tensor& expected);

  /// The largest difference of an element.
  double largest() const { return largest_; }
  /// The same as a share of the largest expected magnitude, not counting one step of a quantised type.
  double error() const;
  /// The root mean square of the differences, as a share of that of the expected elements.
  double rms_error() const;

 private:
  double largest_ = 0;
  double magnitude_ = 0;
  double step_ = 0;
  double squares_ = 0;
  double expected_squares_ = 0;
};

}  // namespace ferrule::cli
