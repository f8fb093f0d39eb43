#pragma once

#include "gemm/microkernels/float_accumulators.h"
#include "gemm/microkernels/tile_loops.h"

namespace ferrule::gemm::FERRULE_ISA {

struct FloatArithmetic {
  static constexpr int kStepBytes = 4;
  static constexpr int kWeightVectors = 1;
#if defined(__aarch64__)
  static constexpr int long_step_bytes(int /*vectors*/) { return 16; }
  /// Written out, because the compiler would broadcast each lane into a register of its own.
  FERRULE_INLINE static void multiply_lane(Floats& sum, Int32s row, int lane, Int32s weights) {
    asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(weights), "w"(row), "i"(lane));
  }
#else
  static constexpr int long_step_bytes(int vectors) { return vectors <= 2 ? 16 : 8; }
#endif

  template <int Rows, int Vectors>
  struct Tile : FloatAccumulators<Rows, Vectors> {
    using FloatAccumulators<Rows, Vectors>::FloatAccumulators;
    using FloatAccumulators<Rows, Vectors>::accumulators;

#if defined(__aarch64__)
    FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      steps_by_lanes<FloatArithmetic, kStepBytes>(accumulators, rows, at, panel);
    }

    FERRULE_INLINE void long_step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      steps_by_lanes<FloatArithmetic, 16>(accumulators, rows, at, panel);
    }
#else
    FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      Floats weights[Vectors];
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v, panel += kVectorBytes) weights[v] = load(panel);
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Floats x = splat(load<float>(rows[r] + at));
        FERRULE_UNROLL
        for (int v = 0; v < Vectors; ++v) accumulate(accumulators[r][v], x, weights[v]);
      }
    }

    FERRULE_INLINE void long_step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      if constexpr (Vectors > 1) {
        constexpr int kBytes = long_step_bytes(Vectors);
        FERRULE_UNROLL
        for (int k = 0; k < kBytes; k += 4) step(rows, at + k, panel);
      } else {
        // Each multiplication has a load of its own, and Intel's cores fuse the two only if the address has no index.
        FERRULE_UNROLL
        for (int r = 0; r < Rows; ++r) {
          const std::byte* x = rows[r] + at;
          asm("" : "+r"(x));
          FERRULE_UNROLL
          for (int k = 0; k < 4; ++k)
            accumulators[r][0] = fma(splat(load<float>(x + 4 * k)), load(panel + k * kVectorBytes), accumulators[r][0]);
        }
        panel += 4 * kVectorBytes;
      }
    }
#endif
  };
};

}  // namespace ferrule::gemm::FERRULE_ISA
