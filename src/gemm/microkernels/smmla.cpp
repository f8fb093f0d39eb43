#include "gemm/microkernels/integer_tile.h"

// int8 by int8 with Arm's matrix instruction.
namespace ferrule::gemm::FERRULE_ISA {
namespace {

/// smmla multiplies eight bytes of two rows by eight bytes of two columns, into a 2 x 2 block of accumulators.
struct SmmlaArithmetic {
  static constexpr int kStepBytes = 8;
  static constexpr int kWeightVectors = 2;
  static constexpr int long_step_bytes(int /*vectors*/) { return 0; }

  template <int Rows, int Vectors>
  struct Tile {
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

    FERRULE_INLINE void write(const Operands& operands, int64_t first_row) {
      IntegerAccumulators<Rows, Vectors> tile;
      FERRULE_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) {
        const int r = i / Vectors;
        const int v = i % Vectors;
        const Int32s left = blocks[r / 2][2 * v];
        const Int32s right = blocks[r / 2][2 * v + 1];
        tile.accumulators[r][v] = r % 2 == 0 ? __builtin_shufflevector(left, right, 0, 1, 4, 5)
                                             : __builtin_shufflevector(left, right, 2, 3, 6, 7);
      }
      tile.write(operands, first_row);
    }
  };
};

}  // namespace

extern const Routines smmla_gemm{run_gemm<SmmlaArithmetic>};
extern const Routines smmla_gemv{run_gemv<SmmlaArithmetic>};

}  // namespace ferrule::gemm::FERRULE_ISA
