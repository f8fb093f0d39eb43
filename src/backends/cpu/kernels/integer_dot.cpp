#include "backends/cpu/kernels/dot_tile.h"
#include "backends/cpu/kernels/integer_multiply.h"
#include "backends/cpu/kernels/narrow.h"

namespace ferrule::cpu::FERRULE_ISA {
namespace {

/// Finishes a tile whose results are not bytes. One copy serves every shape of tile.
[[gnu::noinline]] void finish_wide(const Dot& dot, int64_t first_row, int rows, const Int32s* sums) {
  const Finish finish = dot.finish;
  for (int64_t row = first_row; row < first_row + rows; ++row) {
    std::byte* out = dot.out.data + row * dot.out.stride;
    const Source zero_points = dot.row_zero_points;
    for_each_vector(dot.columns, [&](int64_t column, auto lanes) {
      const Int32s sum = *sums++;
      if (finish.number != Number::Int32) {
        return store_rounded(out + column * 2, to_floats(sum) * load(dot.multipliers + column), finish, lanes);
      }
      auto wrapped = bits_as<UInt32s>(sum);
      if (zero_points.data) {
        wrapped -=
            load<uint32_t>(zero_points.data + row * zero_points.stride) * load<UInt32s>(dot.column_sums + column);
      }
      store(out + column * 4, wrapped, lanes);
    });
  }
}

template <int Rows, int Vectors>
struct Sums {
  Int32s sums[Rows][Vectors];

  FERRULE_INLINE void add_bias(const Dot& dot) {
    if (!dot.bias) return;
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const auto bias = load<UInt32s>(static_cast<const int32_t*>(dot.bias) + v * kLanes);
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r][v] = bits_as<Int32s>(bits_as<UInt32s>(sums[r][v]) + bias);
    }
  }

  FERRULE_INLINE void finish(const Dot& dot, int64_t first_row) {
    FERRULE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) settle(sums[i / Vectors][i % Vectors]);
    if (is_byte(dot.finish.number)) return store_as_bytes(dot, first_row);
    if (kVectorBytes == 64 && dot.finish.number == Number::Int32 && !dot.row_zero_points.data) {
      return store_as_they_are(dot, first_row);
    }
    Int32s in_memory[Rows * Vectors];
    FERRULE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) in_memory[i] = sums[i / Vectors][i % Vectors];
    finish_wide(dot, first_row, Rows, in_memory);
  }

  FERRULE_INLINE void store_as_they_are(const Dot& dot, int64_t first_row) {
    const Part last{static_cast<int>(dot.columns) - (Vectors - 1) * kLanes};
    const Target out = dot.out;
    std::byte* row = out.data + first_row * out.stride;
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r, row += out.stride) {
      FERRULE_UNROLL
      for (int v = 0; v < Vectors - 1; ++v) store(row + v * kVectorBytes, sums[r][v]);
      store(row + (Vectors - 1) * kVectorBytes, sums[r][Vectors - 1], last);
    }
  }

  FERRULE_INLINE void store_as_bytes(const Dot& dot, int64_t first_row) {
    const ByteRounder round(dot.finish);
    const float* multipliers = dot.multipliers;
    const int64_t columns = dot.columns;
    const Target out = dot.out;
    std::byte* row = out.data + first_row * out.stride;
    // Narrow rows are rounded together.
    constexpr int kTogether = 4 / Vectors;
    FERRULE_UNROLL
    for (int first = 0; first < Rows; first += kTogether) {
      Floats scaled[4];
      FERRULE_UNROLL
      for (int i = 0; i < 4; ++i) {
        const int r = static_cast<int>(least(first + least(i / Vectors, kTogether - 1), Rows - 1));
        scaled[i] = to_floats(sums[r][i % Vectors]) * load(multipliers + i % Vectors * kLanes);
      }
      const Int8s bytes = round(scaled[0], scaled[1], scaled[2], scaled[3]);
      FERRULE_UNROLL
      for (int r = 0; r < kTogether; ++r, row += out.stride) {
        if (first + r < Rows) store_row(row, bytes, r * Vectors, columns);
      }
    }
  }

  FERRULE_INLINE static void store_row(std::byte* row, Int8s bytes, int first_quarter, int64_t columns) {
#if defined(__AVX512F__)
    const int skipped = first_quarter * kLanes;
    const uint64_t mask = _bzhi_u64(~0ULL, columns) << skipped;
    if (Vectors > 2 || columns != Vectors * kLanes) {
      return _mm512_mask_storeu_epi8(row - skipped, mask, bits_as<__m512i>(bytes));
    }
#else
    if (Vectors == 4 && columns == kVectorBytes) return store(row, bytes);
    if (columns != Vectors * kLanes) return store_some(row, bytes, first_quarter * kLanes, columns);
#endif
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) store_quarter(row + v * kLanes, bytes, first_quarter + v, Whole{});
  }

  [[gnu::noinline]] static void store_some(std::byte* row, Int8s bytes, int first, int64_t count) {
    copy_few<kVectorBytes / (4 / Vectors)>(row, reinterpret_cast<const char*>(&bytes) + first, count);
  }
};

/// If `Widens`, the panel has bytes where `Multiply` takes 16 bits.
template <class Multiply, bool Widens = false>
struct IntegerArithmetic {
  static constexpr DotFormat kFormat = Multiply::kFormat;
  static constexpr int kProductsPerCycle = Multiply::kProductsPerCycle;
  static constexpr int kStepBytes = 4;
  static constexpr int kWeightVectors = 1;
#if defined(__aarch64__)
  static constexpr int long_step_bytes(int /*vectors*/) { return 16; }
#else
  static constexpr int long_step_bytes(int /*vectors*/) { return 0; }
#endif

  template <int Rows, int Vectors>
  struct Tile : Sums<Rows, Vectors> {
    FERRULE_INLINE explicit Tile(const void* biases) {
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Int32s bias = biases ? load<Int32s>(static_cast<const int32_t*>(biases) + v * kLanes) : Int32s{};
        FERRULE_UNROLL
        for (int r = 0; r < Rows; ++r) this->sums[r][v] = bias;
      }
    }

    /// For tiles of one row.
    FERRULE_INLINE void add(const Tile& other) {
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v) this->sums[0][v] += other.sums[0][v];
    }

    FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      Int32s weights[Vectors];
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v, panel += Widens ? kVectorBytes / 2 : kVectorBytes) {
        weights[v] = Widens ? bits_as<Int32s>(load_widened<int8_t, Int16s>(panel)) : load<Int32s>(panel);
      }
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Int32s x = splat(load<int32_t>(rows[r] + at));
        FERRULE_UNROLL
        for (int v = 0; v < Vectors; ++v) Multiply::multiply(this->sums[r][v], x, weights[v]);
      }
    }

#if defined(__aarch64__)
    FERRULE_INLINE void long_step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      four_steps(
          this->sums, rows, at, panel,
          [](Int32s & sum, Int32s row, int lane, Int32s weights)
              __attribute__((always_inline)) { Multiply::multiply_lane(sum, row, lane, weights); });
    }
#endif
  };
};

#if defined(__ARM_FEATURE_MATMUL_INT8)
/// smmla multiplies eight bytes of two rows by eight bytes of two columns, into a 2 x 2 block of sums.
struct BlockArithmetic {
  static constexpr DotFormat kFormat{Number::Int8, 8};
  static constexpr int kProductsPerCycle = 16 * kLanes;
  static constexpr int kStepBytes = 8;
  static constexpr int kWeightVectors = 2;
  static constexpr int long_step_bytes(int /*vectors*/) { return 0; }

  template <int Rows, int Vectors>
  struct Tile {
    static constexpr int kPairs = (Rows + 1) / 2;
    Int32s blocks[kPairs][2 * Vectors]{};

    FERRULE_INLINE explicit Tile(const void* /*biases*/) {}

    FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      int8x16_t x[kPairs];
      FERRULE_UNROLL
      for (int p = 0; p < kPairs; ++p) {
        x[p] = vcombine_s8(load<int8x8_t>(rows[2 * p] + at), load<int8x8_t>(rows[least(2 * p + 1, Rows - 1)] + at));
      }
      FERRULE_UNROLL
      for (int b = 0; b < 2 * Vectors; ++b, panel += kVectorBytes) {
        const auto weights = load<int8x16_t>(panel);
        FERRULE_UNROLL
        for (int p = 0; p < kPairs; ++p) {
          asm("smmla %0.4s, %1.16b, %2.16b" : "+w"(blocks[p][b]) : "w"(x[p]), "w"(weights));
        }
      }
    }

    /// For tiles of one row.
    FERRULE_INLINE void add(const Tile& other) {
      FERRULE_UNROLL
      for (int v = 0; v < 2 * Vectors; ++v) blocks[0][v] += other.blocks[0][v];
    }

    FERRULE_INLINE void finish(const Dot& dot, int64_t first_row) {
      Sums<Rows, Vectors> tile;
      FERRULE_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        const int r = i / Vectors;
        const int v = i % Vectors;
        const Int32s left = blocks[r / 2][2 * v];
        const Int32s right = blocks[r / 2][2 * v + 1];
        tile.sums[r][v] = r % 2 == 0 ? __builtin_shufflevector(left, right, 0, 1, 4, 5)
                                     : __builtin_shufflevector(left, right, 2, 3, 6, 7);
      }
      tile.add_bias(dot);
      tile.finish(dot, first_row);
    }
  };
};
#endif

template <int Vectors = kPanelVectors>
void short_row_by_bytes(const Dot& dot) {
  if constexpr (Vectors > 1) {
    if (dot.columns <= (Vectors - 1) * kLanes) return short_row_by_bytes<Vectors - 1>(dot);
  }
  run_one_row<IntegerArithmetic<MultiplyShorts, true>, Vectors, kVectorBytes / 2>(dot);
}

template <class Arithmetic>
constexpr DotKernel kDot{run_dot<Arithmetic>, Arithmetic::kFormat, Arithmetic::kProductsPerCycle};

}  // namespace

void add_integer_dot(Kernels& kernels) {
#if defined(__ARM_FEATURE_MATMUL_INT8)
  kernels.byte_dot = kDot<BlockArithmetic>;
#elif defined(FERRULE_HAS_BYTE_DOT)
  kernels.byte_dot = kDot<IntegerArithmetic<MultiplyBytes>>;
#endif
  kernels.short_dot = kDot<IntegerArithmetic<MultiplyShorts>>;
  kernels.short_row_by_bytes = short_row_by_bytes<>;
}

}  // namespace ferrule::cpu::FERRULE_ISA
