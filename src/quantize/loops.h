#pragma once

#include <cstdint>
#include <span>
#include <vector>

// The loops that every activation or weight passes through. They alone are optimised for speed, and the rest for size.
namespace ferrule::quantizer {

using Floats = std::vector<float>;

struct ColumnSums {
  /// Both include 0.
  Floats lowest;
  Floats highest;
  Floats sum;
  Floats squares;
};
ColumnSums sum_columns(const float* matrix, int64_t rows, int64_t columns);

float dot(const float* a, const float* b, int64_t count);
/// y += factor * x.
void add_scaled(float* y, const float* x, float factor, int64_t count);

/// The codes that a weight may take.
struct Codes {
  float lowest;
  float highest;

  /// The nearest, by adding and taking away a number so large that floats have no fractions beside it.
  float nearest(float steps) const {
    constexpr float kWhole = 3 << 22;
    return ((steps < lowest ? lowest : steps > highest ? highest : steps) + kWhole) - kWhole;
  }
};

struct ScaleFit {
  float scale;
  /// Of the weighted squared error, how much the codes take away.
  float gain;
};
/// Rounds `weights / step` to codes, and gives the scale for those that has the least error, weighted by `importance`.
ScaleFit fit_scale(std::span<const float> weights, const float* importance, float step, Codes codes);

}  // namespace ferrule::quantizer
