#include "gemm/microkernels/float_accumulators.h"
#include "gemm/microkernels/tile_loops.h"

namespace ferrule::gemm::FERRULE_ISA {
namespace {

#if defined(__aarch64__)
/// Written out, because the compiler would broadcast each lane into a register of its own.
constexpr auto multiply_lane = [](Floats & sum, Floats row, int lane, Floats weights) __attribute__((always_inline)) {
  asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(weights), "w"(row), "i"(lane));
};
#endif

struct FloatArithmetic {
  static constexpr int kStepBytes = 4;
  static constexpr int kWeightVectors = 1;
#if defined(__aarch64__)
  static constexpr int long_step_bytes(int /*vectors*/) { return 16; }
#else
  static constexpr int long_step_bytes(int vectors) { return vectors <= 2 ? 16 : 8; }
#endif

  template <int Rows, int Vectors>
  struct Tile : FloatAccumulators<Rows, Vectors> {
    using FloatAccumulators<Rows, Vectors>::FloatAccumulators;
    using FloatAccumulators<Rows, Vectors>::accumulators;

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

#if defined(__aarch64__)
    FERRULE_INLINE void long_step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      four_steps(accumulators, rows, at, panel, multiply_lane);
    }
#else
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

}  // namespace

extern const Routines f32_gemm{run_gemm<FloatArithmetic>};
extern const Routines f32_gemv{run_gemv<FloatArithmetic>};

}  // namespace ferrule::gemm::FERRULE_ISA
