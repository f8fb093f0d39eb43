#include "gemm/microkernels/float_accumulators.h"
#include "gemm/microkernels/tile_loops.h"
#if defined(__aarch64__)
#include "gemm/microkernels/matrix_tile.h"
#endif

// Products of bfloat16, which are summed in float32.
namespace ferrule::gemm::FERRULE_ISA {
namespace {

#if defined(__aarch64__)
struct Bfmmla {
  using Sum = Floats;
  template <int Rows, int Vectors>
  using Accumulators = FloatAccumulators<Rows, Vectors>;
  FERRULE_INLINE static void multiply(Int32s& block, Int32s rows, Int32s columns) {
    asm("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(block) : "w"(rows), "w"(columns));
  }
};
using BFloat16Arithmetic = MatrixArithmetic<Bfmmla>;

FERRULE_INLINE auto to_bfloat16(Floats x) { return vcvt_bf16_f32(x); }
#else
/// Each 32-bit lane holds two successive weights of one column, and meets a row's next two elements.
struct BFloat16Arithmetic {
  static constexpr int kStepBytes = 4;
  static constexpr int kWeightVectors = 1;
  static constexpr int long_step_bytes(int /*vectors*/) { return 0; }

  template <int Rows, int Vectors>
  struct Tile : FloatAccumulators<Rows, Vectors> {
    using FloatAccumulators<Rows, Vectors>::FloatAccumulators;
    using FloatAccumulators<Rows, Vectors>::accumulators;

    FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      Int32s weights[Vectors];
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v, panel += kVectorBytes) weights[v] = load<Int32s>(panel);
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const auto pair = bits_as<__m512bh>(splat(load<int32_t>(rows[r] + at)));
        FERRULE_UNROLL
        for (int v = 0; v < Vectors; ++v)
          accumulators[r][v] = _mm512_dpbf16_ps(accumulators[r][v], pair, bits_as<__m512bh>(weights[v]));
      }
    }
  };
};

FERRULE_INLINE auto to_bfloat16(Floats x) { return _mm512_cvtneps_pbh(x); }
#endif

void narrow_rows(Source from, Target to, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r, from.data += from.stride, to.data += to.stride) {
    map_vectors(
        columns, [&](int64_t i, auto lanes) { return to_bfloat16(load(from.data + i * 4, lanes)); },
        [&](int64_t i, auto lanes, auto halves) {
          if (lanes.count == kLanes) return store(to.data + i * 2, halves);
          const auto in_memory = halves;
          copy_few<kVectorBytes / 2>(to.data + i * 2, &in_memory, int64_t{2} * lanes.count);
        });
  }
}

}  // namespace

extern const Routines bf16_gemm{run_gemm<BFloat16Arithmetic>, narrow_rows};
extern const Routines bf16_gemv{run_gemv<BFloat16Arithmetic>, narrow_rows};

}  // namespace ferrule::gemm::FERRULE_ISA
