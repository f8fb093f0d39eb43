#include "quantize/weights/rounding.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/half.h"
#include "base/thread_pool.h"

namespace ferrule::quantizer {
namespace {

float largest_of(std::span<const float> weights) {
  return *std::ranges::max_element(weights, {}, [](float weight) { return std::abs(weight); });
}

float block_scale(std::span<const float> weights, const float* importance, Codes codes) {
  const float largest = largest_of(weights);
  if (!std::isnormal(largest / codes.lowest)) return 0;
  // The largest weight is tried from one code within the end to one beyond it.
  constexpr int kTries = 4;
  ScaleFit best{largest / codes.lowest, 0};
  for (int k = -kTries; k <= kTries; ++k) {
    const float end = codes.lowest + static_cast<float>(k) / kTries;
    const ScaleFit fit = fit_scale(weights, importance, largest / end, codes);
    if (fit.gain > best.gain) best = fit;
  }
  const float half = float16_to_float(to_float16(best.scale));
  return std::abs(half - best.scale) < std::abs(best.scale) / 256 ? half : best.scale;
}

}  // namespace

Grid Grid::by_rows(const Matrix& weights) {
  // A row of zeros needs some scale too.
  constexpr float kLeastScale = 1e-20F;
  Grid grid{{-127, 127}, weights.columns};
  for (int64_t r = 0; r < weights.rows; ++r) {
    const float largest = largest_of({weights.row(r), weights.row(r) + weights.columns});
    grid.scales.push_back(std::max(std::abs(largest) / grid.codes.highest, kLeastScale));
  }
  return grid;
}

Grid Grid::by_blocks(const Matrix& weights, const Hessian& hessian, int bits, int64_t block, int threads) {
  const auto half_range = static_cast<float>(1 << (bits - 1));
  Grid grid{{-half_range, half_range - 1}, block, Floats(weights.values.size() / block)};
  // Feedback takes away much of a term's own error, so the weight of a term is tempered.
  Floats importance = hessian.mean_squares;
  for (float& weight : importance) weight = std::sqrt(weight) + 1e-10F;
  parallel_for(threads, weights.rows, [&](int64_t r, int /*thread*/) {
    for (int64_t first = 0; first < weights.columns; first += block) {
      const float* own = weights.row(r) + first;
      grid.scales[(r * weights.columns + first) / block] =
          block_scale({own, own + block}, &importance[first], grid.codes);
    }
  });
  return grid;
}

Tensor round_with_feedback(const Matrix& weights, const Grid& grid, const Hessian& hessian, int threads) {
  // So many rows share each read of the Cholesky factor.
  constexpr int64_t kTileRows = 8;
  const int64_t size = hessian.block_size;
  const int64_t group_rows = weights.rows / weights.groups;
  const int64_t group_tiles = ceil_div(group_rows, kTileRows);
  Tensor codes(DataType::Int8, {weights.rows, weights.columns});

  parallel_for(threads, weights.groups * group_tiles, [&](int64_t tile, int /*thread*/) {
    const int64_t within = tile % group_tiles * kTileRows;
    const int64_t top = tile / group_tiles * group_rows + within;
    const int64_t rows = std::min(kTileRows, group_rows - within);
    for (int64_t first = 0; first < weights.columns; first += size) {
      const Hessian::Block& block = hessian.blocks[(weights.first_term(top) + first) / size];
      // The error is |L' e|^2. Its k-th part is (L[k][k] e[k] + the sum of L[j][k] e[j] for j > k)^2, and this is that
      // sum.
      Floats feedback(rows * size);
      for (int64_t k = size; k-- > 0;) {
        const float* factors = &block.cholesky[k * size];
        for (int64_t r = 0; r < rows; ++r) {
          const int64_t index = (top + r) * weights.columns + first + block.order[k];
          const float weight = weights.values[index];
          const float scale = grid.scales[index / grid.block];
          const float code =
              scale == 0 ? 0 : grid.codes.nearest((weight + feedback[r * size + k] / factors[k]) / scale);
          codes.data<int8_t>()[index] = static_cast<int8_t>(code);
          add_scaled(&feedback[r * size], factors, weight - code * scale, k);
        }
      }
    }
  });
  return codes;
}

}  // namespace ferrule::quantizer
