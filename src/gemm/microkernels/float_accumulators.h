#pragma once

#include "gemm/microkernels/vectors.h"

namespace ferrule::gemm::FERRULE_ISA {

/// A product's tile of float accumulators, from the bias to the stored result.
template <int Rows, int Vectors>
struct FloatAccumulators {
  Floats accumulators[Rows][Vectors];

  FERRULE_INLINE explicit FloatAccumulators(const void* biases) {
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Floats bias = biases ? load(static_cast<const float*>(biases) + v * kLanes) : Floats{};
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) accumulators[r][v] = bias;
    }
  }

  /// For tiles of one row.
  FERRULE_INLINE void add(const FloatAccumulators& other) {
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) accumulators[0][v] += other.accumulators[0][v];
  }

  FERRULE_INLINE void write(const Operands& operands, int64_t first_row) {
    const Part last{static_cast<int>(operands.n) - (Vectors - 1) * kLanes};
    if (kVectorBytes < 64 && last.count == kLanes) return write(operands, first_row, Whole{});
    write(operands, first_row, last);
  }

  template <class Lanes>
  FERRULE_INLINE void write(const Operands& operands, int64_t first_row, Lanes last) {
    constexpr int kLast = Vectors - 1;
    if (const Source addend = operands.addend; addend.data) {
      const std::byte* row = addend.data + first_row * addend.stride;
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r, row += addend.stride) {
        FERRULE_UNROLL
        for (int v = 0; v < kLast; ++v) accumulators[r][v] += load(row + v * kVectorBytes);
        accumulators[r][kLast] += load(row + kLast * kVectorBytes, last);
      }
    }
    bound<max>(operands.output_stage.lowest, -kInfinity);
    bound<min>(operands.output_stage.highest, kInfinity);
    const Target out = operands.c;
    std::byte* row = out.data + first_row * out.stride;
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r, row += out.stride) {
      FERRULE_UNROLL
      for (int v = 0; v < kLast; ++v) store(row + v * kVectorBytes, accumulators[r][v]);
      store(row + kLast * kVectorBytes, accumulators[r][kLast], last);
    }
  }

  template <Floats (*Pick)(Floats, Floats)>
  FERRULE_INLINE void bound(float limit, float none) {
    if (limit == none) return;
    FERRULE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      accumulators[i / Vectors][i % Vectors] = Pick(splat(limit), accumulators[i / Vectors][i % Vectors]);
    }
  }
};

}  // namespace ferrule::gemm::FERRULE_ISA
