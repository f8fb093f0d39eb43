#include "backends/cpu/conv/winograd_outliers.h"
#include "ferrule/ops/elementwise.h"

#include <cmath>

namespace ferrule::cpu {
namespace {

/// A tap along one axis, as a weighted sum of the places.
using Recovery = std::array<float, 6>;

/// The first place and the last hold the outer taps. Each pair between holds the window's polynomial at ±x over
/// Lagrange's divisor, so its difference has the odd taps, and its sum the even.
Recovery recovery_of(WinogradTile tile, int tap) {
  Recovery factors{};
  if (tap == 0 || tap == tile.taps - 1) {
    factors[tap == 0 ? 0 : tile.inputs() - 1] = 1;
    return factors;
  }
  constexpr float kNear = kNearPoint;
  constexpr float kFar = kFarPoint;
  constexpr float kGap = kNear * kNear - kFar * kFar;
  if (tile.inputs() == 4) return {0, 1, -1};
  if (tile.taps == 3) return {0, kNear * kGap, -kNear * kGap};
  if (tap == 1) return {0, -kFar, kFar, -kNear, kNear};
  if (tap == 3) return {0, kNear, -kNear, kFar, -kFar};
  return {-kFar * kFar, kGap, kGap, 0, 0, -kNear * kNear};
}

float* sums_of(const TilePlace& place, int64_t y, int64_t x) {
  return floats_at(place.sums.data + (y * place.width + x) * place.sums.stride);
}

void add_tap(const Kernels& kernels, const Piece& piece, const WinogradPanel& weights, const TilePlace& place,
             int y_tap, int x_tap, const float* tap_weights) {
  const int64_t first_pixel = piece.geometry.x.position(place.left, x_tap);
  const Range inside{std::max<int64_t>(-first_pixel, 0), std::min(place.width, piece.geometry.x.input - first_pixel)};
  for (int64_t y = 0; y < place.height && inside.size() > 0; ++y) {
    const int64_t line = piece.geometry.y.position(place.top + y, y_tap);
    if (line < 0 || line >= piece.geometry.y.input) continue;
    std::byte* sums = bytes_of(sums_of(place, y, inside.begin));
    const std::byte* pixels = piece.in.line(line) + (first_pixel + inside.begin) * piece.in.pixel_stride;
    kernels.gemm->floats().run({.a = {pixels, piece.in.pixel_stride, weights.inputs * 4},
                                .m = inside.size(),
                                .n = weights.panel.width,
                                .b = bytes_of(tap_weights),
                                .addend = {sums, place.sums.stride},
                                .output_stage = simd::kPlainFloats,
                                .c = {sums, place.sums.stride}});
  }
}

void store_results(const Piece& piece, const WinogradPanel& weights, const TilePlace& place) {
  const Range columns = weights.panel.columns;
  for (int64_t y = 0; y < place.height; ++y) {
    for (int64_t x = 0; x < place.width; ++x) {
      const float* sums = sums_of(place, y, x);
      const float* addend =
          floats_at(piece.epilogue->addend(piece.call, piece.row(place.top + y) + place.left + x, columns.begin).data);
      float* out = floats_at(piece.out.line(place.top + y) + (place.left + x) * piece.out.pixel_stride) + columns.begin;
      for (int64_t c = 0; c < columns.size(); ++c) {
        const float result = addend ? sums[c] + addend[c] : sums[c];
        out[c] = std::min(std::max(result, weights.output_stage.lowest), weights.output_stage.highest);
      }
    }
  }
}

}  // namespace

void recover_tap(const WinogradPanel& weights, int tap, float* out) {
  const int64_t count = weights.inputs * weights.panel.width;
  const int side = weights.tile.inputs();
  const Recovery down = recovery_of(weights.tile, tap / weights.tile.taps);
  const Recovery across = recovery_of(weights.tile, tap % weights.tile.taps);
  std::fill_n(out, count, 0);
  for (int place = 0; place < side * side; ++place) {
    const float factor = down[place / side] * across[place % side];
    if (factor == 0) continue;
    const float* transformed = weights.transformed + place * count;
    for (int64_t i = 0; i < count; ++i) out[i] += factor * transformed[i];
  }
}

bool has_outlier(const Kernels& kernels, WinogradTile tile, const std::byte* const* pixels, int64_t channels) {
  const int side = tile.inputs();
  std::array<float, 36> magnitudes{};
  for (int i = 0; i < side * side; ++i) {
    if (!pixels[i]) continue;
    float lowest = 0;
    float highest = 0;
    kernels.row.fold_rows(Fold::Min, {pixels[i]}, 1, channels, 1, &lowest);
    kernels.row.fold_rows(Fold::Max, {pixels[i]}, 1, channels, 1, &highest);
    // Larger numbers could overflow in the transforms.
    if (!(lowest > -1e30F && highest < 1e30F)) return true;
    magnitudes[i] = std::max(highest, -lowest);
  }
  const float largest = std::ranges::max(magnitudes);
  for (int window = 0; window < tile.outputs * tile.outputs; ++window) {
    float own = 0;
    bool is_padding = true;
    for (int tap = 0; tap < tile.taps * tile.taps; ++tap) {
      const int i = (window / tile.outputs + tap / tile.taps) * side + window % tile.outputs + tap % tile.taps;
      own = std::max(own, magnitudes[i]);
      is_padding &= pixels[i] == nullptr;
    }
    if (!is_padding && largest > kOrdinaryMagnitude * std::max(own, 1.0F)) return true;
  }
  return false;
}

void convolve_directly(const Kernels& kernels, const Piece& piece, const WinogradPanel& weights,
                       std::span<const TilePlace> tiles, float* tap_weights) {
  for (const TilePlace& place : tiles) {
    for (int64_t k = 0; k < place.height * place.width; ++k) {
      std::copy_n(weights.bias, weights.panel.width, sums_of(place, 0, k));
    }
  }
  const int side = weights.tile.taps;
  for (int tap = 0; tap < side * side; ++tap) {
    recover_tap(weights, tap, tap_weights);
    for (const TilePlace& place : tiles) add_tap(kernels, piece, weights, place, tap / side, tap % side, tap_weights);
  }
  for (const TilePlace& place : tiles) store_results(piece, weights, place);
}

}  // namespace ferrule::cpu
