#include "gemm/microkernels/integer_tile.h"

// Bytes by bytes on AVX2, in three instructions where widening them takes four. The first, vpmaddubsw, saturates the
// sum of each two products to 16 bits. So the weights are put in pairs that cannot get there (gemm/paired_panels.h),
// and a tile puts each window of its rows in the same order before it multiplies.
namespace ferrule::gemm::FERRULE_ISA {
namespace {

alignas(kVectorBytes) constexpr Int16s kOnes = Int16s{} + 1;

struct PairedArithmetic {
  static constexpr int kStepBytes = kPairWindow;
  static constexpr int kWeightVectors = kPairWindow / 4;
  static constexpr int long_step_bytes(int /*vectors*/) { return 2 * kPairWindow; }

  template <int Rows, int Vectors>
  struct Tile : IntegerAccumulators<Rows, Vectors> {
    using IntegerAccumulators<Rows, Vectors>::IntegerAccumulators;

    /// The other tiles are only for what is left over, and are kept short.
    static constexpr bool kIsUsual = Vectors == 2 && (Rows >= 4 || Rows == 1);

    FERRULE_INLINE void step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      take_windows<1>(rows, at, panel);
    }
    FERRULE_INLINE void long_step(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      if (!kIsUsual || (load<uint8_t>(panel) & 1 << kInOrderBit) == 0) return take_windows<2>(rows, at, panel);
      panel += kVectorBytes;
      FERRULE_UNROLL
      for (int k = 0; k < 2 * kPairWindow; k += 4) multiply(rows, at + k, panel);
    }

    template <int Count>
    FERRULE_INLINE void take_windows(const std::byte* const (&rows)[Rows], int64_t at, const std::byte*& panel) {
      const auto order = load<__m256i>(panel);
      panel += kVectorBytes;
      alignas(kVectorBytes) std::byte windows[Rows][kVectorBytes];
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const __m256i given =
            Count == 2 ? load<__m256i>(rows[r] + at) : _mm256_castsi128_si256(load<__m128i>(rows[r] + at));
        store(windows[r], _mm256_shuffle_epi8(given, order));
      }
      // They go through memory, since a load broadcasts for free.
      asm("" : "+m"(windows));
      uint32_t spills = _mm256_movemask_epi8(_mm256_slli_epi16(order, 7 - kSpillBit));
      if constexpr (kIsUsual && Count == 2) {
        FERRULE_UNROLL
        for (int k = 0; k < Count * kPairWindow; k += 4) multiply(windows, k, panel);
      } else {
        for (int k = 0; k < Count * kPairWindow; k += 4) multiply(windows, k, panel);
      }
      for (; spills != 0; spills &= spills - 1) multiply(windows, __builtin_ctz(spills), panel);
    }

    template <class Inputs>
    FERRULE_INLINE void multiply(const Inputs& rows, int64_t k, const std::byte*& panel) {
      Int32s weights[Vectors];
      FERRULE_UNROLL
      for (int v = 0; v < Vectors; ++v, panel += kVectorBytes) weights[v] = load<Int32s>(panel);
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        Int32s x = splat(load<int32_t>(rows[r] + k));
        // Written out, because the tile leaves no register for the ones, and only one to spare.
        if constexpr (Vectors == 2) {
          Int32s spare;
          asm volatile(
              "vpmaddubsw %4, %3, %2; vpmaddubsw %5, %3, %3; vpmaddwd %6, %2, %2; vpmaddwd %6, %3, %3;"
              "vpaddd %2, %0, %0; vpaddd %3, %1, %1"
              : "+x"(this->accumulators[r][0]), "+x"(this->accumulators[r][1]), "=&x"(spare), "+x"(x)
              : "x"(weights[0]), "x"(weights[1]), "m"(kOnes));
        } else {
          asm volatile("vpmaddubsw %2, %1, %1; vpmaddwd %3, %1, %1; vpaddd %1, %0, %0"
                       : "+x"(this->accumulators[r][0]), "+x"(x)
                       : "x"(weights[0]), "x"(kOnes));
        }
      }
    }
  };
};

}  // namespace

extern const Routines s8_pairs_gemm{run_gemm<PairedArithmetic>};

}  // namespace ferrule::gemm::FERRULE_ISA
