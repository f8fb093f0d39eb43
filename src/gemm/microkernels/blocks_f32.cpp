#include "gemm/microkernels/block_tile.h"

// Weights in blocks by activations that stay floats. For a few rows, each code becomes a float in a register.
namespace ferrule::gemm::FERRULE_ISA {

extern const Routines f32_gemm;
#if defined(__aarch64__)
extern const Routines f32_in_order_a53;
extern const Routines f32_in_order_a55;
#endif

namespace {

/// Pads each row to whole groups.
void copy_rows(Source from, Target to, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r) {
    __builtin_memcpy(to.data + r * to.stride, from.data + r * from.stride, columns * 4);
    __builtin_memset(to.data + r * to.stride + columns * 4, 0, (-columns & (kGroup - 1)) * 4);
  }
}

/// `code - zero_point` for one of the terms that a word of codes holds: 8 nibbles, or 4 bytes. The shorter way needs
/// constants for each term, which only a small tile has the registers for.
template <int Bits, bool HasRegisters>
FERRULE_INLINE Floats centered(UInt32s word, int term, Floats zero_points) {
  constexpr uint32_t kMask = (1 << Bits) - 1;
  const int shift = term % 4 * 8 + term / 4 * 4;
  if (!HasRegisters) return to_floats(bits_as<Int32s>(word >> shift & kMask)) - zero_points;
  // In a float of this size, the code's lowest bit is worth 1 where it lies. So it needs no shift or conversion.
  const auto base = static_cast<float>(1 << (23 - shift % 16));
  return bits_as<Floats>((word >> (shift & 16) & kMask << shift % 16) | bits_as<uint32_t>(base)) - (zero_points + base);
}

#if defined(__aarch64__)
constexpr bool kMultipliesByLanes = true;
#else
constexpr bool kMultipliesByLanes = false;
#endif

struct FloatArithmetic {
  static constexpr int kGroupBytes = kGroup * 4;

  template <int Bits, int Rows>
  FERRULE_INLINE static void add_word(Floats (&sums)[Rows][kBlockVectors], GroupRows rows, const std::byte* codes,
                                      const BlockParameters& block) {
    FERRULE_UNROLL
    for (int term = 0; term < 32 / Bits; ++term) {
      if (Rows > 1 && !kMultipliesByLanes) asm("" : "+r"(codes));  // Loading again is cheaper than holding a register.
      Floats weights[kBlockVectors];
      FERRULE_UNROLL
      for (int v = 0; v < kBlockVectors; ++v) {
        weights[v] = centered<Bits, Rows == 1>(load<UInt32s>(codes + v * kVectorBytes), term, block.zero_points[v]);
      }
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) {
#if defined(__aarch64__)
        if (Rows > 1) {
          // One load serves four terms.
          const Floats four = load(rows[r] + term / 4 * kVectorBytes);
          FERRULE_UNROLL
          for (int v = 0; v < kBlockVectors; ++v)
            asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sums[r][v]) : "w"(weights[v]), "w"(four), "i"(term % 4));
          continue;
        }
#endif
        const Floats x = splat(load<float>(rows[r] + 4 * term));
        FERRULE_UNROLL
        for (int v = 0; v < kBlockVectors; ++v) accumulate(sums[r][v], x, weights[v]);
      }
    }
  }

  /// A group is summed as two halves, which one row takes side by side so as not to wait for its few accumulators.
  template <int Bits, int Rows>
  FERRULE_INLINE static void add_group(Floats (&totals)[Rows][kBlockVectors], GroupRows rows, const std::byte* codes,
                                       const BlockParameters& block) {
    constexpr int kWordsInHalf = Bits / 2;
    constexpr int kTogether = Rows == 1 ? 2 : 1;
#pragma GCC unroll 1
    for (int first = 0; first < 2; first += kTogether) {
      Floats sums[kTogether][Rows][kBlockVectors] = {};
#pragma GCC unroll 1
      for (int step = 0; step < kWordsInHalf; ++step) {
        FERRULE_UNROLL
        for (int half = 0; half < kTogether; ++half) {
          const int64_t word = (first + half) * kWordsInHalf + step;
          add_word<Bits, Rows>(sums[half], {rows.first + word * 128 / Bits, rows.stride},
                               codes + word * kBlockVectors * kVectorBytes, block);
        }
      }
      FERRULE_UNROLL
      for (int i = 0; i < kTogether * Rows * kBlockVectors; ++i) {
        const int r = i / kBlockVectors % Rows;
        const int v = i % kBlockVectors;
        totals[r][v] = fma(sums[i / kBlockVectors / Rows][r][v], block.scales[v], totals[r][v]);
      }
    }
  }
};

/// Many rows repay writing the real weights out, a piece at a time, for the float32 microkernel.
template <int Bits>
void widen_and_multiply(const Operands& operands, const Routines& floats) {
  // 16 KiB, which stay in the first-level cache.
  constexpr int64_t kTermsAtOnce = 4096 / kBlockColumns;
  constexpr OutputStage kUnclamped = kPlainFloats;  // A copy, which is no symbol that the baseline shares.
  Floats real[kTermsAtOnce * kBlockVectors];
  const BlockFormat format = *operands.blocks;
  BlockParameters block(format);
  const std::byte* panel = operands.b;
  const int64_t vectors = operands.n > kLanes ? 2 : 1;
  Operands piece = operands;
  piece.b = reinterpret_cast<const std::byte*>(real);
  for (int64_t first = 0, depth = operands.a.run / 4; first < depth; first += kTermsAtOnce) {
    const int64_t count = least(kTermsAtOnce, depth - first);
    for (int64_t k = 0; k < count; k += 32 / Bits, panel += kBlockVectors * kVectorBytes) {
      if (k % kGroup == 0) block.start_group(format, panel);
      __builtin_prefetch(panel + kPrefetchDistance);
      for (int64_t v = 0; v < vectors; ++v) {
        const auto word = load<UInt32s>(panel + v * kVectorBytes);
        FERRULE_UNROLL
        for (int term = 0; term < 32 / Bits; ++term) {
          real[(k + term) * vectors + v] = centered<Bits, false>(word, term, block.zero_points[v]) * block.scales[v];
        }
      }
    }
    piece.a.data = operands.a.data + first * 4;
    piece.a.run = count * 4;
    piece.output_stage = first + count == depth ? operands.output_stage : kUnclamped;
    floats.multiply(piece);
    piece.bias = nullptr;
    piece.addend = {operands.c.data, operands.c.stride};
  }
}

template <const Routines& FloatGemm>
void multiply(const Operands& operands) {
  constexpr int64_t kFewRows = 8;
  if (operands.m <= kFewRows) return run_blocks<FloatArithmetic>(operands);
  (operands.blocks->bits == 4 ? widen_and_multiply<4> : widen_and_multiply<8>)(operands, FloatGemm);
}

}  // namespace

extern const Routines blocks_f32_gemm{multiply<f32_gemm>, copy_rows};
#if defined(__aarch64__)
extern const Routines blocks_f32_a53{multiply<f32_in_order_a53>, copy_rows};
extern const Routines blocks_f32_a55{multiply<f32_in_order_a55>, copy_rows};
#endif

}  // namespace ferrule::gemm::FERRULE_ISA
