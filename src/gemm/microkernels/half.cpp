#include "gemm/microkernels/float_accumulators.h"
#include "gemm/microkernels/tile_loops.h"

// Products of 16-bit floats: bfloat16 on x86, and float16 on Arm. Each 32-bit lane holds two successive weights of one
// column, and meets a row's next two elements, so a step does twice the work of a float step.
namespace ferrule::gemm::FERRULE_ISA {
namespace {

/// Calls `multiply(sum, pair of the row, weights)` for each sum of a tile.
template <class Sum, int Rows, int Vectors, class Multiply>
FERRULE_INLINE void multiply_pairs(Sum (&accumulators)[Rows][Vectors], const std::byte* const (&rows)[Rows], int64_t at,
                                   const std::byte*& panel, Multiply multiply) {
  Int32s weights[Vectors];
  FERRULE_UNROLL
  for (int v = 0; v < Vectors; ++v, panel += kVectorBytes) weights[v] = load<Int32s>(panel);
  FERRULE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    const Int32s pair = splat(load<int32_t>(rows[r] + at));
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) accumulators[r][v] = multiply(accumulators[r][v], pair, weights[v]);
  }
}

#if defined(__aarch64__)
/// The accumulators are float16 too, one for each half of a lane, which is why they have to be short.
constexpr int64_t kMaxK = 128;

FERRULE_INLINE auto to_halves(Floats x) { return vcvt_f16_f32(x); }

template <int Rows, int Vectors>
struct HalfTile {
  float16x8_t accumulators[Rows][Vectors]{};

  FERRULE_INLINE explicit HalfTile(const void* /*biases*/) {}

  FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
    multiply_pairs(accumulators, rows, at, panel, [](float16x8_t sum, Int32s a, Int32s b) {
      return vfmaq_f16(sum, bits_as<float16x8_t>(a), bits_as<float16x8_t>(b));
    });
  }

  /// For tiles of one row.
  FERRULE_INLINE void add(const HalfTile& other) {
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) accumulators[0][v] = vaddq_f16(accumulators[0][v], other.accumulators[0][v]);
  }

  FERRULE_INLINE void write(const Operands& operands, int64_t first_row) {
    FloatAccumulators<Rows, Vectors> tile(operands.bias);
    FERRULE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      const float16x8_t pairs = accumulators[i / Vectors][i % Vectors];
      tile.accumulators[i / Vectors][i % Vectors] +=
          vpaddq_f32(vcvt_f32_f16(vget_low_f16(pairs)), vcvt_high_f32_f16(pairs));
    }
    tile.write(operands, first_row);
  }
};
#else
constexpr int64_t kMaxK = INT64_MAX;

FERRULE_INLINE auto to_halves(Floats x) { return _mm512_cvtneps_pbh(x); }

template <int Rows, int Vectors>
struct HalfTile : FloatAccumulators<Rows, Vectors> {
  using FloatAccumulators<Rows, Vectors>::FloatAccumulators;

  FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
    multiply_pairs(this->accumulators, rows, at, panel, [](Floats sum, Int32s a, Int32s b) -> Floats {
      return _mm512_dpbf16_ps(sum, bits_as<__m512bh>(a), bits_as<__m512bh>(b));
    });
  }
};
#endif

struct HalfArithmetic {
  static constexpr int kStepBytes = 4;
  static constexpr int kWeightVectors = 1;
  static constexpr int long_step_bytes(int /*vectors*/) { return 0; }

  template <int Rows, int Vectors>
  using Tile = HalfTile<Rows, Vectors>;
};

void narrow_rows(Source from, Target to, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r, from.data += from.stride, to.data += to.stride) {
    for_each_vector(columns, [&](int64_t i, auto lanes) {
      const auto halves = to_halves(load(from.data + i * 4, lanes));
      if (lanes.count == kLanes) return store(to.data + i * 2, halves);
      copy_few<kVectorBytes / 2>(to.data + i * 2, &halves, int64_t{2} * lanes.count);
    });
  }
}

}  // namespace

extern const Routines half_gemm{run_gemm<HalfArithmetic>, narrow_rows, kMaxK};
extern const Routines half_gemv{run_gemv<HalfArithmetic>, narrow_rows, kMaxK};

}  // namespace ferrule::gemm::FERRULE_ISA
