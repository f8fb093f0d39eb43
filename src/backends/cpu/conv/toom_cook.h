#pragma once

#include <array>
#include <cstdint>

namespace ferrule::cpu {

/// The transforms of Winograd's algorithm along one axis, by Toom and Cook's construction. A tile has as many *places*,
/// and so products, as it has inputs.
///
/// A convolution is the transpose of a product of polynomials, which is evaluated at some points and at infinity, and
/// then interpolated. One of stride 2 is the sum of two of stride 1: the even taps on the even inputs, and the odd on
/// the odd.
struct ToomCook {
  static constexpr int64_t kMostPlaces = 8;
  /// Row-major, with a column for each place.
  using Matrix = std::array<float, kMostPlaces * kMostPlaces>;

  /// How many outputs a tile has. Below 2, there is nothing to gain.
  static int64_t outputs_for(int64_t taps, int64_t stride) {
    return taps == 3 && stride == 1 ? 4 : (kMostPlaces - taps) / stride + 1;
  }
  static int64_t places_for(int64_t taps, int64_t stride) { return (outputs_for(taps, stride) - 1) * stride + taps; }

  ToomCook(int64_t taps, int64_t stride);

  int64_t places;
  int64_t outputs;
  /// [places, inputs of the tile], [outputs, places], and [taps, places] each way. Place 1 goes into every output once.
  Matrix spread{};
  Matrix gather{};
  Matrix to_places{};
  Matrix to_taps{};

 private:
  /// Fills in the places from `first` on, for the taps that are `phase` modulo the stride.
  void add_phase(int64_t phase, int64_t stride, int64_t taps, int64_t first);
};

}  // namespace ferrule::cpu
