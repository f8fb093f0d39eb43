#pragma once

#include "backends/cpu/kernels/simd.h"

namespace ferrule::cpu::FERRULE_ISA {

/// A product's tile of float sums, from the bias to the stored result.
template <int Rows, int Vectors>
struct FloatTile {
  Floats sums[Rows][Vectors];

  FERRULE_INLINE explicit FloatTile(const void* biases) {
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Floats bias = biases ? load(static_cast<const float*>(biases) + v * kLanes) : Floats{};
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r][v] = bias;
    }
  }

  /// For tiles of one row.
  FERRULE_INLINE void add(const FloatTile& other) {
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[0][v] += other.sums[0][v];
  }

  FERRULE_INLINE void finish(const Dot& dot, int64_t first_row) {
    const Part last{static_cast<int>(dot.columns) - (Vectors - 1) * kLanes};
    if (kVectorBytes < 64 && last.count == kLanes) return finish(dot, first_row, Whole{});
    finish(dot, first_row, last);
  }

  template <class Lanes>
  FERRULE_INLINE void finish(const Dot& dot, int64_t first_row, Lanes last) {
    constexpr int kLast = Vectors - 1;
    if (const Source addend = dot.addend; addend.data) {
      const std::byte* row = addend.data + first_row * addend.stride;
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r, row += addend.stride) {
        FERRULE_UNROLL
        for (int v = 0; v < kLast; ++v) sums[r][v] += load(row + v * kVectorBytes);
        sums[r][kLast] += load(row + kLast * kVectorBytes, last);
      }
    }
    bound<max>(dot.finish.lowest, -kInfinity);
    bound<min>(dot.finish.highest, kInfinity);
    const Target out = dot.out;
    std::byte* row = out.data + first_row * out.stride;
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r, row += out.stride) {
      FERRULE_UNROLL
      for (int v = 0; v < kLast; ++v) store(row + v * kVectorBytes, sums[r][v]);
      store(row + kLast * kVectorBytes, sums[r][kLast], last);
    }
  }

  template <Floats (*Pick)(Floats, Floats)>
  FERRULE_INLINE void bound(float limit, float none) {
    if (limit == none) return;
    FERRULE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = Pick(splat(limit), sums[i / Vectors][i % Vectors]);
    }
  }
};

}  // namespace ferrule::cpu::FERRULE_ISA
