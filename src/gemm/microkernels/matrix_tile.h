#pragma once

#include "gemm/microkernels/tile_loops.h"

namespace ferrule::gemm::FERRULE_ISA {

/// For Arm's matrix instructions, which multiply eight bytes of two rows by eight bytes of two columns, and add that to
/// a block of accumulators: [r0 c0, r0 c1, r1 c0, r1 c1].
template <class Instruction>
struct MatrixArithmetic {
  using Sum = typename Instruction::Sum;
  static constexpr int kStepBytes = 8;
  static constexpr int kWeightVectors = 2;
  static constexpr int long_step_bytes(int /*vectors*/) { return 0; }

  template <int Rows, int Vectors>
  struct Tile {
    using Accumulators = typename Instruction::template Accumulators<Rows, Vectors>;
    static constexpr int kPairs = (Rows + 1) / 2;
    Int32s blocks[kPairs][2 * Vectors];

    FERRULE_INLINE explicit Tile(const void* biases) {
      FERRULE_UNROLL
      for (int b = 0; b < 2 * Vectors; ++b) {
        const int64x2_t bias = vdupq_n_s64(biases ? load<int64_t>(static_cast<const int64_t*>(biases) + b) : 0);
        FERRULE_UNROLL
        for (int p = 0; p < kPairs; ++p) blocks[p][b] = bits_as<Int32s>(bias);
      }
    }

    FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      Int32s x[kPairs];
      FERRULE_UNROLL
      for (int p = 0; p < kPairs; ++p) {
        x[p] = vcombine_s32(load<int32x2_t>(rows[2 * p] + at), load<int32x2_t>(rows[least(2 * p + 1, Rows - 1)] + at));
      }
      FERRULE_UNROLL
      for (int b = 0; b < 2 * Vectors; ++b, panel += kVectorBytes) {
        const auto weights = load<Int32s>(panel);
        FERRULE_UNROLL
        for (int p = 0; p < kPairs; ++p) Instruction::multiply(blocks[p][b], x[p], weights);
      }
    }

    /// For tiles of one row.
    FERRULE_INLINE void add(const Tile& other) {
      FERRULE_UNROLL
      for (int b = 0; b < 2 * Vectors; ++b)
        blocks[0][b] = bits_as<Int32s>(bits_as<Sum>(blocks[0][b]) + bits_as<Sum>(other.blocks[0][b]));
    }

    FERRULE_INLINE void write(const Operands& operands, int64_t first_row) {
      Accumulators tile(nullptr);
      FERRULE_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        const int r = i / Vectors;
        const int v = i % Vectors;
        const Int32s left = blocks[r / 2][2 * v];
        const Int32s right = blocks[r / 2][2 * v + 1];
        tile.accumulators[r][v] = bits_as<Sum>(r % 2 == 0 ? __builtin_shufflevector(left, right, 0, 1, 4, 5)
                                                          : __builtin_shufflevector(left, right, 2, 3, 6, 7));
      }
      tile.write(operands, first_row);
    }
  };
};

}  // namespace ferrule::gemm::FERRULE_ISA
