#pragma once

#include "gemm/microkernels/tile_loops.h"
#include "simd/integer_multiply.h"
#include "simd/narrow.h"
#if defined(__ARM_NEON)
#include "simd/neon_requantize.h"
#endif

// Tiles of int32 accumulators, and their requantisation.
namespace ferrule::gemm::FERRULE_ISA {

/// Writes a tile whose results are not bytes. One copy serves every shape of tile.
[[gnu::noinline]] inline void write_wide(const Operands& operands, int64_t first_row, int rows,
                                         const Int32s* accumulators) {
  const OutputStage output_stage = operands.output_stage;
  for (int64_t row = first_row; row < first_row + rows; ++row) {
    std::byte* out = operands.c.data + row * operands.c.stride;
    const Source zero_points = operands.a_zero_points;
    for_each_vector(operands.n, [&](int64_t column, auto lanes) {
      const Int32s sum = *accumulators++;
      if (output_stage.number != Number::Int32) {
        return store_rounded(out + column * 2, to_floats(sum) * load(operands.multipliers + column), output_stage,
                             lanes);
      }
      auto wrapped = bits_as<UInt32s>(sum);
      if (zero_points.data) {
        wrapped -=
            load<uint32_t>(zero_points.data + row * zero_points.stride) * load<UInt32s>(operands.column_sums + column);
      }
      store(out + column * 4, wrapped, lanes);
    });
  }
}

[[gnu::noinline]] inline void copy_short_rows(Source from, Target to, int64_t rows, int64_t bytes) {
  for (int64_t r = 0; r < rows; ++r) copy_few(to.data + r * to.stride, from.data + r * from.stride, bytes);
}

template <int Rows, int Vectors>
struct IntegerAccumulators {
  Int32s accumulators[Rows][Vectors];

  FERRULE_INLINE explicit IntegerAccumulators(const void* biases) {
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Int32s bias = biases ? load<Int32s>(static_cast<const int32_t*>(biases) + v * kLanes) : Int32s{};
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) accumulators[r][v] = bias;
    }
  }

  FERRULE_INLINE void write(const Operands& operands, int64_t first_row) {
    // Without this, GCC keeps a second copy of each accumulator for the code that follows, and spills.
    FERRULE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) settle(accumulators[i / Vectors][i % Vectors]);
    if (is_byte(operands.output_stage.number)) return store_as_bytes(operands, first_row);
    if (kVectorBytes == 64 && operands.output_stage.number == Number::Int32 && !operands.a_zero_points.data) {
      return store_as_they_are(operands, first_row, Part{static_cast<int>(operands.n) - (Vectors - 1) * kLanes});
    }
#if defined(__aarch64__) || defined(__AVX2__)
    if (operands.output_stage.number == Number::Int32 && operands.n == Vectors * kLanes) {
      if (operands.a_zero_points.data) subtract_zero_points(operands, first_row);
      return store_as_they_are(operands, first_row, Whole{});
    }
#endif
#if defined(__aarch64__)
    if constexpr (Vectors == kPanelVectors) {
      if (operands.output_stage.number == Number::Int16 && operands.n == Vectors * kLanes)
        return store_as_shorts(operands, first_row);
    }
#endif
    Int32s in_memory[Rows * Vectors];
    FERRULE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) in_memory[i] = accumulators[i / Vectors][i % Vectors];
    write_wide(operands, first_row, Rows, in_memory);
  }

  FERRULE_INLINE void subtract_zero_points(const Operands& operands, int64_t first_row) {
    const Source zero_points = operands.a_zero_points;
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const auto zero_point = load<int32_t>(zero_points.data + (first_row + r) * zero_points.stride);
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v)
        accumulators[r][v] -= zero_point * load<Int32s>(operands.column_sums + v * kLanes);
    }
  }

  template <class Lanes>
  FERRULE_INLINE void store_as_they_are(const Operands& operands, int64_t first_row, Lanes last) {
    const Target out = operands.c;
    std::byte* row = out.data + first_row * out.stride;
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r, row += out.stride) {
      FERRULE_UNROLL
      for (int v = 0; v < Vectors - 1; ++v) store(row + v * kVectorBytes, accumulators[r][v]);
      store(row + (Vectors - 1) * kVectorBytes, accumulators[r][Vectors - 1], last);
    }
  }

#if defined(__ARM_NEON)
  FERRULE_INLINE void store_as_shorts(const Operands& operands, int64_t first_row) {
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      Floats multipliers[Vectors];
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v) multipliers[v] = load(operands.multipliers + v * kLanes);
      Int16s shorts[Vectors / 2];
      requantize_to_shorts(accumulators[r], multipliers, operands.output_stage, shorts);
      FERRULE_UNROLL
      for (int k = 0; k < Vectors / 2; ++k)
        store(operands.c.data + (first_row + r) * operands.c.stride + k * kVectorBytes, shorts[k]);
    }
  }

  FERRULE_INLINE void store_as_bytes(const Operands& operands, int64_t first_row) {
    constexpr int kRowBytes = Vectors * kLanes;
    Floats multipliers[Vectors];
    FERRULE_UNROLL
    for (int v = 0; v < Vectors; ++v) multipliers[v] = load(operands.multipliers + v * kLanes);
    Int32s sums[Rows * Vectors];
    FERRULE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) sums[i] = accumulators[i / Vectors][i % Vectors];
    Int8s bytes[(Rows * Vectors + 3) / 4];
    Requantizer(operands.output_stage, operands.small_bias)(sums, multipliers, bytes);
    const Target out{operands.c.data + first_row * operands.c.stride, operands.c.stride};
    if (operands.n != kRowBytes) [[unlikely]] {
      Int8s in_memory[(Rows * Vectors + 3) / 4];
      FERRULE_UNROLL
      for (int k = 0; k < (Rows * Vectors + 3) / 4; ++k) in_memory[k] = bytes[k];
      return copy_short_rows({reinterpret_cast<const std::byte*>(in_memory), kRowBytes}, out, Rows, operands.n);
    }
    std::byte* row = out.data;
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r, row += out.stride) {
      if constexpr (Vectors == 4) {
        store(row, bytes[r]);
      } else if constexpr (Vectors == 2) {
        store(row, r % 2 == 0 ? vget_low_s8(bytes[r / 2]) : vget_high_s8(bytes[r / 2]));
      } else {
        FERRULE_UNROLL
        for (int v = 0; v < Vectors; ++v)
          store_quarter(row + v * kLanes, bytes[(r * Vectors + v) / 4], (r * Vectors + v) % 4, Whole{});
      }
    }
  }
#else
  FERRULE_INLINE void store_as_bytes(const Operands& operands, int64_t first_row) {
    const ByteRounder round(operands.output_stage);
    const float* multipliers = operands.multipliers;
    const int64_t columns = operands.n;
    const Target out = operands.c;
    std::byte* row = out.data + first_row * out.stride;
    // Narrow rows are rounded together.
    constexpr int kTogether = 4 / Vectors;
    FERRULE_UNROLL
    for (int first = 0; first < Rows; first += kTogether) {
      Floats scaled[4];
      FERRULE_UNROLL
      for (int i = 0; i < 4; ++i) {
        const int r = static_cast<int>(least(first + least(i / Vectors, kTogether - 1), Rows - 1));
        scaled[i] = to_floats(accumulators[r][i % Vectors]) * load(multipliers + i % Vectors * kLanes);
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
#endif
};

/// If `Widens`, the panel has bytes where `Multiply` takes 16 bits.
template <class Multiply, bool Widens = false>
struct IntegerArithmetic {
  static constexpr int kStepBytes = 4;
  static constexpr int kWeightVectors = 1;
#if defined(__ARM_NEON)
  static constexpr int long_step_bytes(int /*vectors*/) { return sizeof(RowLanes); }
  FERRULE_INLINE static void multiply_lane(Int32s& sum, RowLanes row, int lane, Int32s weights) {
    Multiply::multiply_lane(sum, row, lane, weights);
  }
  static constexpr int kLoadedBytes = Widens ? kVectorBytes / 2 : kVectorBytes;
  FERRULE_INLINE static Int32s load_weights(const std::byte* panel, int index, bool are_in_pairs = false) {
    if (Widens && are_in_pairs) {
      const auto both = load<Int8s>(panel + index / 2 * kVectorBytes);
      return bits_as<Int32s>(vmovl_s8(index % 2 == 0 ? vget_low_s8(both) : vget_high_s8(both)));
    }
    return Widens ? bits_as<Int32s>(load_widened<int8_t, Int16s>(panel + index * kLoadedBytes))
                  : load<Int32s>(panel + index * kLoadedBytes);
  }
#else
  static constexpr int long_step_bytes(int /*vectors*/) { return 0; }
#endif

  template <int Rows, int Vectors>
  struct Tile : IntegerAccumulators<Rows, Vectors> {
    using IntegerAccumulators<Rows, Vectors>::IntegerAccumulators;

    /// For tiles of one row.
    FERRULE_INLINE void add(const Tile& other) {
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v) this->accumulators[0][v] += other.accumulators[0][v];
    }

    FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
#if defined(__ARM_NEON)
      steps_by_lanes<IntegerArithmetic, kStepBytes>(this->accumulators, rows, at, panel);
#else
      Int32s weights[Vectors];
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v, panel += Widens ? kVectorBytes / 2 : kVectorBytes) {
        weights[v] = Widens ? bits_as<Int32s>(load_widened<int8_t, Int16s>(panel)) : load<Int32s>(panel);
      }
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Int32s x = splat(load<int32_t>(rows[r] + at));
        FERRULE_UNROLL
        for (int v = 0; v < Vectors; ++v) Multiply::multiply(this->accumulators[r][v], x, weights[v]);
      }
#endif
    }

#if defined(__ARM_NEON)
    FERRULE_INLINE void long_step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      steps_by_lanes<IntegerArithmetic, sizeof(RowLanes)>(this->accumulators, rows, at, panel);
    }
#endif
  };
};

}  // namespace ferrule::gemm::FERRULE_ISA
