#pragma once

#include "gemm/microkernels/rounded_groups.h"
#include "simd/integer_multiply.h"
#include "simd/neon_requantize.h"

// Many rows by 4-bit weights, with `sdot` or `smmla`. A piece of the panel is first unpacked to int8, less its zero
// points, which leaves a tile only its products and three operations for each sum. The sums start from kUnitFloatBits,
// because the big cores convert integers to floats at a quarter of the rate at which they subtract.
namespace ferrule::gemm::FERRULE_ISA {

/// With fewer, unpacking in the registers is faster.
inline constexpr int64_t kRowsToUnpackFor = 12;

struct UnpackedGroup {
  /// For `sdot`, as the panel has them: [quad, vector of columns]. For `smmla`: [8 terms, pair of columns].
  Int32s weights[kQuads * kBlockVectors];
  Floats scales[kBlockVectors];
};

FERRULE_INLINE void unpack_group(const std::byte* codes, const BlockParameters& block, UnpackedGroup& to) {
  FERRULE_UNROLL
  for (int v = 0; v < kBlockVectors; ++v) {
    to.scales[v] = block.scales[v];
    const auto zero_points = bits_as<Int8s>(round_to_int(block.zero_points[v]) * 0x01010101);
    FERRULE_UNROLL
    for (int quad = 0; quad < kQuads; quad += 2) {
      const auto first = bits_as<Int32s>(bits_as<Int8s>(load_quad<4>(codes, quad, v)) - zero_points);
      const auto second = bits_as<Int32s>(bits_as<Int8s>(load_quad<4>(codes, quad + 1, v)) - zero_points);
#if defined(__ARM_FEATURE_MATMUL_INT8)
      to.weights[quad * kBlockVectors + 2 * v] = vzip1q_s32(first, second);
      to.weights[quad * kBlockVectors + 2 * v + 1] = vzip2q_s32(first, second);
#else
      to.weights[quad * kBlockVectors + v] = first;
      to.weights[(quad + 1) * kBlockVectors + v] = second;
#endif
    }
  }
}

/// `Rows` is even. `rows[r]` is the row's first group.
template <bool InOrder, int Rows>
FERRULE_INLINE void add_unpacked_group(Floats (&totals)[Rows][kBlockVectors], const RoundedGroup* const (&rows)[Rows],
                                       int64_t index, const UnpackedGroup& group, const Int32s& unit) {
  Int32s sums[Rows][kBlockVectors];
  FERRULE_UNROLL
  for (int i = 0; i < Rows * kBlockVectors; ++i) {
    sums[i / kBlockVectors][i % kBlockVectors] = unit;
    // A load, where the vector pipes are the busier.
    if (!InOrder) asm volatile("ldr %q0, %1" : "=w"(sums[i / kBlockVectors][i % kBlockVectors]) : "m"(unit));
  }
#if defined(__ARM_FEATURE_MATMUL_INT8)
  // Two rows' sums and totals are four blocks of 2 x 2, one for each pair of columns.
  FERRULE_UNROLL
  for (int eight = 0; eight < kGroup / 8; ++eight) {
    FERRULE_UNROLL
    for (int r = 0; r < Rows; r += 2) {
      const int8x16_t x = vcombine_s8(load<int8x8_t>(rows[r][index].bytes + 8 * eight),
                                      load<int8x8_t>(rows[r + 1][index].bytes + 8 * eight));
      FERRULE_UNROLL
      for (int b = 0; b < 4; ++b)
        sums[r + b / 2][b % 2] =
            vmmlaq_s32(sums[r + b / 2][b % 2], x, bits_as<int8x16_t>(group.weights[4 * eight + b]));
    }
  }
  const auto scale = [&](int r, int v) FERRULE_INLINED {
    const Floats of_rows = vcombine_f32(vdup_n_f32(rows[r & ~1][index].scale), vdup_n_f32(rows[r | 1][index].scale));
    return bits_as<Floats>(vdupq_n_s64(load<int64_t>(reinterpret_cast<const int64_t*>(group.scales) + r % 2 * 2 + v))) *
           of_rows;
  };
#else
  Int32s x[2][Rows];
  Int32s weights = group.weights[0];
  FERRULE_UNROLL
  for (int i = 0; i < 2 * Rows; ++i)
    x[i / Rows][i % Rows] = load<Int32s>(rows[i % Rows][index].bytes + i / Rows * kVectorBytes);
  FERRULE_UNROLL
  for (int turn = 0; turn < kQuads * kBlockVectors; ++turn) {
    const int quad = turn / kBlockVectors;
    // The scales follow the weights, so the last turn has something to load too.
    const auto* from = reinterpret_cast<const int64_t*>(&group) + 2 * (turn + 1);
    Int32s next = load<Int32s>(from);
    int64_t high = 0;
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      Int32s& sum = sums[r][turn % kBlockVectors];
      MultiplyBytes::multiply_lane(sum, x[quad / 4][r], quad % 4, weights);
      if (!InOrder || Rows < 3) continue;
      // The next vector arrives in halves, as in_order.h explains.
      settle(sum);
      if (r == 0) asm volatile("ldr %0, %1" : "=r"(high) : "m"(from[1]));
      if (r == 1) asm volatile("ldr %d0, %1" : "=w"(next) : "m"(from[0]));
      if (r == 2) asm volatile("ins %0.d[1], %1" : "+w"(next) : "r"(high));
    }
    weights = next;
  }
  const auto scale = [&](int r, int v) FERRULE_INLINED { return group.scales[v] * rows[r][index].scale; };
#endif
  Floats real[Rows * kBlockVectors] = {};
  Floats scales[Rows * kBlockVectors];
  for_all(real, [&](Floats /*x*/, int i) FERRULE_INLINED {
    return bits_as<Floats>(sums[i / kBlockVectors][i % kBlockVectors]) - bits_as<Floats>(unit);
  });
  FERRULE_UNROLL
  for (int i = 0; i < Rows * kBlockVectors; ++i) scales[i] = scale(i / kBlockVectors, i % kBlockVectors);
  FERRULE_UNROLL
  for (int i = 0; i < Rows * kBlockVectors; ++i)
    accumulate(totals[i / kBlockVectors][i % kBlockVectors], real[i], scales[i]);
}

/// Between rows of totals and the blocks that `smmla` has them in.
template <bool ToBlocks, int Rows>
FERRULE_INLINE void rearrange([[maybe_unused]] Floats (&totals)[Rows][kBlockVectors]) {
#if defined(__ARM_FEATURE_MATMUL_INT8)
  FERRULE_UNROLL
  for (int r = 0; r < Rows; r += 2) {
    const Floats old[] = {totals[r][0], totals[r][1], totals[r + 1][0], totals[r + 1][1]};
    FERRULE_UNROLL
    for (int b = 0; b < 4; ++b) {
      const Floats x = old[ToBlocks ? b / 2 : b % 2 * 2];
      const Floats y = old[ToBlocks ? b / 2 + 2 : b % 2 * 2 + 1];
      const bool is_high = ToBlocks ? b % 2 == 1 : b / 2 == 1;
      totals[r + b / 2][b % 2] =
          is_high ? __builtin_shufflevector(x, y, 2, 3, 6, 7) : __builtin_shufflevector(x, y, 0, 1, 4, 5);
    }
  }
#endif
}

/// An odd number of rows is computed with its last row twice.
template <bool InOrder, int Rows>
[[gnu::noinline]] void run_unpacked_tile(const Operands& operands, int64_t first_row, const UnpackedGroup* groups,
                                         int64_t count) {
  constexpr int kEven = Rows + Rows % 2;
  const RoundedGroup* rows[kEven];
  FERRULE_UNROLL
  for (int r = 0; r < kEven; ++r) {
    rows[r] = reinterpret_cast<const RoundedGroup*>(operands.a.data +
                                                    (first_row + least(r, Rows - 1)) * operands.a.row_stride);
  }
  FloatAccumulators<kEven, kBlockVectors> tile(operands.bias);
  rearrange<true>(tile.accumulators);
  const Int32s unit = splat(simd::kUnitFloatBits);
  for (int64_t index = 0; index < count; ++index) {
    add_unpacked_group<InOrder>(tile.accumulators, rows, index, groups[index], unit);
  }
  rearrange<false>(tile.accumulators);
  write_block_tile<Rows>(tile.accumulators, operands, first_row);
}

template <bool InOrder>
void unpack_and_multiply(const Operands& operands) {
  // 14 KiB, which stay in the first-level cache.
  constexpr int64_t kGroupsAtOnce = 48;
  constexpr OutputStage kUnclamped = kPlainFloats;  // A copy, which is no symbol that the baseline shares.
  constexpr int kRows = 4;
  UnpackedGroup groups[kGroupsAtOnce];
  const BlockFormat format = *operands.blocks;
  BlockParameters block(format);
  const std::byte* panel = operands.b;
  Operands piece = operands;
  for (int64_t first = 0, all = operands.a.run / kRoundedGroupBytes; first < all; first += kGroupsAtOnce) {
    const int64_t count = least(kGroupsAtOnce, all - first);
    for (int64_t k = 0; k < count; ++k, panel += kGroup * kBlockColumns / 2) {
      __builtin_prefetch(panel + kPrefetchDistance);
      block.start_group(format, panel);
      unpack_group(panel, block, groups[k]);
    }
    piece.a.data = operands.a.data + first * kRoundedGroupBytes;
    piece.output_stage = first + count == all ? operands.output_stage : kUnclamped;
    int64_t row = 0;
    for (; row + kRows <= operands.m; row += kRows) run_unpacked_tile<InOrder, kRows>(piece, row, groups, count);
    for (; row + 2 <= operands.m; row += 2) run_unpacked_tile<InOrder, 2>(piece, row, groups, count);
    if (row < operands.m) run_unpacked_tile<InOrder, 1>(piece, row, groups, count);
    piece.bias = nullptr;
    piece.addend = {operands.c.data, operands.c.stride};
  }
}

}  // namespace ferrule::gemm::FERRULE_ISA
