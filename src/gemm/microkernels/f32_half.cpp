#include "gemm/microkernels/float_accumulators.h"
#include "gemm/microkernels/tile_loops.h"
#include "simd/halves.h"

// One row of floats by weights of float16 or bfloat16, which are widened in registers. Nothing is rounded.
namespace ferrule::gemm::FERRULE_ISA {
namespace {

template <Number Stored>
struct WideningArithmetic {
  static constexpr int kStepBytes = 4;

  template <int Rows, int Vectors>
  struct Tile : FloatAccumulators<Rows, Vectors> {
    using FloatAccumulators<Rows, Vectors>::FloatAccumulators;

    FERRULE_INLINE void step(const std::byte* const (&rows)[1], int64_t at, const std::byte*& panel) {
      const Floats x = splat(load<float>(rows[0] + at));
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v, panel += kVectorBytes / 2) {
        accumulate(this->accumulators[0][v], x, load_as<Stored>(panel));
      }
    }
  };
};

}  // namespace

extern const Routines f32_half_f16_gemv{run_gemv<WideningArithmetic<Number::Float16>, kPanelVectors, kVectorBytes / 2>};
extern const Routines f32_half_bf16_gemv{
    run_gemv<WideningArithmetic<Number::BFloat16>, kPanelVectors, kVectorBytes / 2>};

}  // namespace ferrule::gemm::FERRULE_ISA
