#pragma once

#include "gemm/microkernels/float_accumulators.h"
#include "simd/halves.h"

// The loops that the microkernels for weights in blocks share. BlockFormat draws the panels. A lane is a column, so
// nothing is ever summed across lanes, and the codes are unpacked in registers.
//
// An `Arithmetic` adds one group's products to the tile. Each row's sum is taken in the same order whatever tile the
// row is in, so a token gets the same bits alone or among drafts.
namespace ferrule::gemm::FERRULE_ISA {

constexpr int kBlockVectors = 2;
constexpr int kBlockColumns = kBlockVectors * kLanes;
/// Each row takes two registers for a group's sums, and with 32 registers two more for the totals.
constexpr int kBlockRows = kRegisters == 32 ? 6 : 4;

/// Those of the block that a group is in.
struct BlockParameters {
  Floats scales[kBlockVectors];
  Floats zero_points[kBlockVectors];
  int64_t groups_left = 0;

  FERRULE_INLINE explicit BlockParameters(const BlockFormat& format) : scales{} {
    FERRULE_UNROLL
    for (Floats& zero_point : zero_points) zero_point = splat(static_cast<float>(format.zero_point));
  }

  /// Moves past the next block's parameters, if one starts here.
  FERRULE_INLINE void start_group(const BlockFormat& format, const std::byte*& panel) {
    if (groups_left-- > 0) return;
    groups_left = format.groups_in_block - 1;
    FERRULE_UNROLL
    for (Floats& scale : scales) {
      scale = format.scales == Number::Float     ? load(panel)
              : format.scales == Number::Float16 ? load_as<Number::Float16>(panel)
                                                 : load_as<Number::BFloat16>(panel);
      panel += kLanes * size_of(format.scales);
    }
    if (!format.has_zero_points) return;
    FERRULE_UNROLL
    for (Floats& zero_point : zero_points) {
      zero_point = to_floats(load_widened<uint8_t>(panel));
      panel += kLanes;
    }
  }
};

/// Rows of A at one group.
struct GroupRows {
  const std::byte* first;
  int64_t stride;

  FERRULE_INLINE const std::byte* operator[](int row) const { return first + row * stride; }
};

/// Writes the first `Rows` rows.
template <int Rows, int Held>
FERRULE_INLINE void write_block_tile(const Floats (&totals)[Held][kBlockVectors], const Operands& operands,
                                     int64_t first_row) {
  const auto write = [&]<int Vectors>(FloatAccumulators<Rows, Vectors> tile, auto... lanes) FERRULE_INLINED {
    FERRULE_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i)
      tile.accumulators[i / Vectors][i % Vectors] = totals[i / Vectors][i % Vectors];
    tile.write(operands, first_row, lanes...);
  };
  if (operands.n > kLanes) return write(FloatAccumulators<Rows, kBlockVectors>(nullptr));
  write(FloatAccumulators<Rows, 1>(nullptr), Part{static_cast<int>(operands.n)});
}

template <class Arithmetic, int Bits, int Rows>
[[gnu::noinline]] void run_block_tile(const Operands& operands, int64_t first_row) {
  constexpr int kCodeBytes = kGroup * kBlockColumns * Bits / 8;
  const BlockFormat format = *operands.blocks;
  FloatAccumulators<Rows, kBlockVectors> tile(operands.bias);
  BlockParameters parameters(format);
  GroupRows rows{operands.a.data + first_row * operands.a.row_stride, operands.a.row_stride};
  const std::byte* const end = rows.first + operands.a.run;
  const std::byte* panel = operands.b;
  for (; rows.first != end; rows.first += Arithmetic::kGroupBytes) {
    FERRULE_UNROLL
    for (int line = 0; line <= kCodeBytes / 64 && (Rows < kBlockRows || first_row == 0); ++line) {
      __builtin_prefetch(panel + kPrefetchDistance + 64 * line);
    }
    parameters.start_group(format, panel);
    Arithmetic::template add_group<Bits>(tile.accumulators, rows, panel, parameters);
    panel += kCodeBytes;
  }
  write_block_tile<Rows>(tile.accumulators, operands, first_row);
}

template <class Arithmetic, int Bits, int Rows = kBlockRows>
FERRULE_INLINE void run_block_tiles(const Operands& operands, int64_t row) {
  for (; row + Rows <= operands.m; row += Rows) run_block_tile<Arithmetic, Bits, Rows>(operands, row);
  // Only these few sizes of tile are built, to keep the library small.
  if constexpr (Rows > 1) run_block_tiles<Arithmetic, Bits, Rows == 6 ? 4 : Rows / 2>(operands, row);
}

template <class Arithmetic>
void run_blocks(const Operands& operands) {
  if (operands.blocks->bits == 4) return run_block_tiles<Arithmetic, 4>(operands, 0);
  run_block_tiles<Arithmetic, 8>(operands, 0);
}

}  // namespace ferrule::gemm::FERRULE_ISA
