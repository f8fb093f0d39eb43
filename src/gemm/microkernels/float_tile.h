#pragma once

#include "gemm/microkernels/float_accumulators.h"
#include "gemm/microkernels/tile_loops.h"

namespace ferrule::gemm::FERRULE_ISA {

struct FloatArithmetic : WholeWeights {
  static constexpr int kStepBytes = 4;
  static constexpr int kWeightVectors = 1;
#if defined(__ARM_NEON)
  static constexpr int long_step_bytes(int /*vectors*/) { return sizeof(RowLanes); }
  /// Written out, because the compiler would broadcast each lane into a register of its own.
  FERRULE_INLINE static void multiply_lane(Floats& sum, RowLanes row, int lane, Int32s weights) {
#if defined(__aarch64__)
    asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(weights), "w"(row), "i"(lane));
#else
    asm("vmla.f32 %q0, %q1, %P2[%c3]" : "+w"(sum) : "w"(weights), "t"(row), "i"(lane));
#endif
  }
#else
  static constexpr int long_step_bytes(int vectors) { return vectors <= 2 ? 16 : 8; }
#endif

  template <int Rows, int Vectors>
  struct Tile : FloatAccumulators<Rows, Vectors> {
    using FloatAccumulators<Rows, Vectors>::FloatAccumulators;
    using FloatAccumulators<Rows, Vectors>::accumulators;

#if defined(__ARM_NEON)
    FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      steps_by_lanes<FloatArithmetic, kStepBytes>(accumulators, rows, at, panel);
    }

    FERRULE_INLINE void long_step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      steps_by_lanes<FloatArithmetic, sizeof(RowLanes)>(accumulators, rows, at, panel);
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
