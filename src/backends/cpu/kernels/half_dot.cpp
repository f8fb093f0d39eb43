#include "backends/cpu/kernels/dot_tile.h"
#include "backends/cpu/kernels/float_tile.h"

// Products of 16-bit floats. Each 32-bit lane holds two successive weights of one column, and meets a row's next two
// elements, so a step does twice the work of a float step.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

/// Calls `multiply(sum, pair of the row, weights)` for each sum of a tile.
template <class Sum, int Rows, int Vectors, class Multiply>
FERRULE_INLINE void multiply_pairs(Sum (&sums)[Rows][Vectors], const std::byte* const (&rows)[Rows], int64_t at,
                                   const std::byte*& panel, Multiply multiply) {
  Int32s weights[Vectors];
  FERRULE_UNROLL
  for (int v = 0; v < Vectors; ++v, panel += kVectorBytes) weights[v] = load<Int32s>(panel);
  FERRULE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    const Int32s pair = splat(load<int32_t>(rows[r] + at));
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply(sums[r][v], pair, weights[v]);
  }
}

#if defined(__aarch64__)
/// The sums are float16 too, one for each half of a lane, which is why they have to be short.
constexpr int64_t kMostDepth = 128;

FERRULE_INLINE auto to_halves(Floats x) { return vcvt_f16_f32(x); }

template <int Rows, int Vectors>
struct HalfTile {
  float16x8_t sums[Rows][Vectors]{};

  FERRULE_INLINE explicit HalfTile(const void* /*biases*/) {}

  FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
    multiply_pairs(sums, rows, at, panel, [](float16x8_t sum, Int32s a, Int32s b) {
      return vfmaq_f16(sum, bits_as<float16x8_t>(a), bits_as<float16x8_t>(b));
    });
  }

  /// For tiles of one row.
  FERRULE_INLINE void add(const HalfTile& other) {
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[0][v] = vaddq_f16(sums[0][v], other.sums[0][v]);
  }

  FERRULE_INLINE void finish(const Dot& dot, int64_t first_row) {
    FloatTile<Rows, Vectors> tile(dot.bias);
    FERRULE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      const float16x8_t pairs = sums[i / Vectors][i % Vectors];
      tile.sums[i / Vectors][i % Vectors] += vpaddq_f32(vcvt_f32_f16(vget_low_f16(pairs)), vcvt_high_f32_f16(pairs));
    }
    tile.finish(dot, first_row);
  }
};
#else
constexpr int64_t kMostDepth = INT64_MAX;

FERRULE_INLINE auto to_halves(Floats x) { return _mm512_cvtneps_pbh(x); }

template <int Rows, int Vectors>
struct HalfTile : FloatTile<Rows, Vectors> {
  using FloatTile<Rows, Vectors>::FloatTile;

  FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
    multiply_pairs(this->sums, rows, at, panel, [](Floats sum, Int32s a, Int32s b) -> Floats {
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

void add_half_dot(Kernels& kernels) {
  kernels.half = {{run_dot<HalfArithmetic>, {Number::Half, 2}, 4 * kLanes}, kMostDepth, narrow_rows};
}

}  // namespace ferrule::cpu::FERRULE_ISA
