#pragma once

#include "gemm/microkernels/tile_loops.h"
#include "simd/halves.h"

// Products in float16 throughout, on Arm: a vector holds eight columns, so a step does twice the work of a float step.
// C, the bias and the addend are all float16 or all float32, as the output stage says.
namespace ferrule::gemm::FERRULE_ISA {

/// Each addition rounds to 11 bits, so longer sums are taken in pieces, which are added in C.
inline constexpr int64_t kLongestHalfSum = 128;

/// Writes a tile that is not whole vectors of float16. One copy serves every shape of tile.
[[gnu::noinline]] inline void write_halves(const Operands& given, int64_t first_row, int rows, int vectors,
                                           const Float16s* sums) {
  const Operands operands = given;  // Stores cannot alias a copy.
  const Floats lowest = splat(operands.output_stage.lowest);
  const Floats highest = splat(operands.output_stage.highest);
  for (int64_t row = first_row; row < first_row + rows; ++row, sums += vectors) {
    const std::byte* addend = operands.addend.data ? operands.addend.data + row * operands.addend.stride : nullptr;
    std::byte* out = operands.c.data + row * operands.c.stride;
    const auto sum = [&](int64_t i) { return load_as<Number::Float16>(reinterpret_cast<const float16_t*>(sums) + i); };
    if (operands.output_stage.number == Number::Float) {
      const auto* bias = static_cast<const float*>(operands.bias);
      fill_floats(out, operands.n, [&](int64_t i, auto lanes) {
        const Floats biased = bias ? sum(i) + load(bias + i) : sum(i);
        return clamp(addend ? biased + load(addend + i * 4, lanes) : biased, lowest, highest);
      });
    } else {
      for_each_vector(operands.n, [&](int64_t i, auto lanes) {
        const Floats whole = addend ? sum(i) + load_as<Number::Float16>(addend + i * 2, lanes) : sum(i);
        store_halves(out + i * 2, to_halves(clamp(whole, lowest, highest)), lanes);
      });
    }
  }
}

struct Float16Arithmetic : WholeWeights {
  static constexpr int kStepBytes = 2;
  static constexpr int kWeightVectors = 1;
  static constexpr int long_step_bytes(int /*vectors*/) { return 16; }
  FERRULE_INLINE static void multiply_lane(Float16s& sum, Int32s row, int lane, Int32s weights) {
    // This form reaches only the first 16 registers.
    asm("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(row), "i"(lane));
  }

  /// A bias of float32 is added at the end.
  FERRULE_INLINE static const void* first_sums(const Operands& operands) {
    return operands.output_stage.number == Number::Float ? nullptr : operands.bias;
  }

  template <int Rows, int Vectors>
  struct Tile {
    Float16s accumulators[Rows][Vectors];

    FERRULE_INLINE explicit Tile(const void* biases) {
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Float16s bias = biases ? load<Float16s>(static_cast<const Float16s*>(biases) + v) : Float16s{};
        FERRULE_UNROLL
        for (int r = 0; r < Rows; ++r) accumulators[r][v] = bias;
      }
    }

    FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      steps_by_lanes<Float16Arithmetic, kStepBytes>(accumulators, rows, at, panel);
    }
    FERRULE_INLINE void long_step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      steps_by_lanes<Float16Arithmetic, 16>(accumulators, rows, at, panel);
    }

    /// For tiles of one row.
    FERRULE_INLINE void add(const Tile& other) {
      update([&](Float16s sum, int /*r*/, int v) FERRULE_INLINED { return sum + other.accumulators[0][v]; });
    }

    FERRULE_INLINE void write(const Operands& operands, int64_t first_row) {
      update([](Float16s sum, int /*r*/, int /*v*/) FERRULE_INLINED {
        settle(sum);
        return sum;
      });
      const auto& [number, lowest, highest, zero_point, is_plain] = operands.output_stage;
      if (number == Number::Float || operands.n % kLanes != 0) {
        Float16s in_memory[Rows * Vectors];
        FERRULE_UNROLL
        for (int i = 0; i < Rows * Vectors; ++i) in_memory[i] = accumulators[i / Vectors][i % Vectors];
        return write_halves(operands, first_row, Rows, Vectors, in_memory);
      }
      const bool is_whole = operands.n == Vectors * kHalfLanes;
      if (const Source addend = operands.addend; addend.data) {
        const auto add_all = [&](auto last_bytes) FERRULE_INLINED {
          update([&](Float16s sum, int r, int v) FERRULE_INLINED {
            const std::byte* from = addend.data + (first_row + r) * addend.stride + v * kVectorBytes;
            return sum + bits_as<Float16s>(v + 1 < Vectors ? load_low<16>(from) : load_low<sizeof last_bytes>(from));
          });
        };
        is_whole ? add_all(Float16s{}) : add_all(Halves{});
      }
      if (lowest != -kInfinity)
        update([limit = splat_half(lowest)](Float16s x, int /*r*/, int /*v*/)
                   FERRULE_INLINED { return max(limit, x); });
      if (highest != kInfinity)
        update([limit = splat_half(highest)](Float16s x, int /*r*/, int /*v*/)
                   FERRULE_INLINED { return min(limit, x); });
      const Target out{operands.c.data + first_row * operands.c.stride, operands.c.stride};
      is_whole ? store_rows<true>(out) : store_rows<false>(out);
    }

   private:
    template <class Change>
    FERRULE_INLINE void update(Change change) {
      FERRULE_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        accumulators[i / Vectors][i % Vectors] =
            change(accumulators[i / Vectors][i % Vectors], i / Vectors, i % Vectors);
      }
    }

    /// The last vector of a row is whole, or else half.
    template <bool IsWhole>
    FERRULE_INLINE void store_rows(Target out) const {
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r, out.data += out.stride) {
        FERRULE_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          if (IsWhole || v + 1 < Vectors) {
            store(out.data + v * kVectorBytes, accumulators[r][v]);
          } else {
            store(out.data + v * kVectorBytes, vget_low_f16(accumulators[r][v]));
          }
        }
      }
    }
  };
};

inline void narrow_to_float16(Source from, Target to, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r, from.data += from.stride, to.data += to.stride) {
    map_vectors(
        columns, [&](int64_t i, auto lanes) { return to_halves(load(from.data + i * 4, lanes)); },
        [&](int64_t i, auto lanes, Halves x) { store_halves(to.data + i * 2, x, lanes); });
  }
}

}  // namespace ferrule::gemm::FERRULE_ISA
