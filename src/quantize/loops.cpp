#include "quantize/loops.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace ferrule::quantizer {

ColumnSums sum_columns(const float* matrix, int64_t rows, int64_t columns) {
  ColumnSums sums{Floats(columns), Floats(columns), Floats(columns), Floats(columns)};
  for (const float* row = matrix; row < matrix + rows * columns; row += columns) {
    for (int64_t c = 0; c < columns; ++c) sums.lowest[c] = std::min(sums.lowest[c], row[c]);
    for (int64_t c = 0; c < columns; ++c) sums.highest[c] = std::max(sums.highest[c], row[c]);
    for (int64_t c = 0; c < columns; ++c) sums.sum[c] += row[c];
    for (int64_t c = 0; c < columns; ++c) sums.squares[c] += row[c] * row[c];
  }
  return sums;
}

float dot(const float* a, const float* b, int64_t count) {
  // Separate sums let the compiler use vectors without changing the order of the additions.
  constexpr int64_t kLanes = 16;
  std::array<float, kLanes> sums{};
  int64_t k = 0;
  for (; k + kLanes <= count; k += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[k + lane] * b[k + lane];
  }
  return std::inner_product(a + k, a + count, b + k, std::accumulate(sums.begin(), sums.end(), 0.0F));
}

void add_scaled(float* y, const float* x, float factor, int64_t count) {
  for (int64_t k = 0; k < count; ++k) y[k] += factor * x[k];
}

ScaleFit fit_scale(std::span<const float> weights, const float* importance, float step, Codes codes) {
  const float inverse = 1 / step;
  float cross = 0;
  float squares = 0;
  for (size_t k = 0; k < weights.size(); ++k) {
    const float code = codes.nearest(weights[k] * inverse);
    cross += importance[k] * code * weights[k];
    squares += importance[k] * code * code;
  }
  return squares > 0 ? ScaleFit{cross / squares, cross * cross / squares} : ScaleFit{step, 0};
}

}  // namespace ferrule::quantizer
