#include "gemm/microkernels/rounded_groups.h"
#include "simd/integer_multiply.h"
#if defined(__ARM_NEON)
#include "simd/neon_requantize.h"
#endif
#if defined(__ARM_FEATURE_DOTPROD)
#include "gemm/microkernels/unpacked_nibbles.h"
#endif

// Weights in blocks by activations that are rounded to int8, a group at a time. A group's products are summed exactly
// as integers, and only that sum is scaled:
//
//     total += (sum(code * byte) - zero_point * sum(byte)) * (the weights' scale * the activations' scale)
namespace ferrule::gemm::FERRULE_ISA {
namespace {

FERRULE_INLINE void round_group(const std::byte* from, RoundedGroup& to) {
  constexpr int kVectors = kGroup / kLanes;
  Floats x[kVectors];
  Floats largest{};
  // As integers, the magnitudes keep their order and NaN is the largest. So it makes the scale NaN, as infinity does.
  const auto larger = [](Floats a, Floats b) {
    const auto left = bits_as<Int32s>(a);
    const auto right = bits_as<Int32s>(b);
    return bits_as<Floats>(left > right ? left : right);
  };
  FERRULE_UNROLL
  for (int v = 0; v < kVectors; ++v) largest = larger(largest, abs(x[v] = load(from + v * kVectorBytes)));
  const float magnitude = fold_lanes(largest, larger);
  // Below this the factor would overflow.
  const float factor = magnitude > 0x1p-120F ? 127 / magnitude : 0;
  Int32s sum{};
#if defined(__ARM_NEON)
  Int32s whole[kVectors];
  FERRULE_UNROLL
  for (int v = 0; v < kVectors; ++v) sum += whole[v] = round_saturating(x[v] * factor);
  FERRULE_UNROLL
  for (int v = 0; v < kVectors; v += 4) {
    store(to.bytes + v * kLanes,
          narrow_saturating(low_halves(whole[v], whole[v + 1]), low_halves(whole[v + 2], whole[v + 3])));
  }
#else
  Floats scaled[kVectors < 4 ? 4 : kVectors] = {};
  FERRULE_UNROLL
  for (int v = 0; v < kVectors; ++v) sum += round_to_int(scaled[v] = x[v] * factor);
  const ByteRounder round({Number::Int8, -127, 127, 0});
  FERRULE_UNROLL
  for (int v = 0; v < kVectors; v += 4) {
    const Int8s bytes = round(scaled[v], scaled[v + 1], scaled[v + 2], scaled[v + 3]);
    __builtin_memcpy(to.bytes + v * kLanes, &bytes, least(kVectorBytes, kGroup));
  }
#endif
  to.scale = magnitude / 127 + (magnitude - magnitude);  // NOLINT(*-redundant-expression)
  to.minus_sum = -sum_lanes(to_floats(sum));
}

void round_rows(Source from, Target to, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r) {
    const std::byte* x = from.data + r * from.stride;
    auto* group = reinterpret_cast<RoundedGroup*>(to.data + r * to.stride);
    for (int64_t k = 0; k < columns; k += kGroup, ++group) {
      if (k + kGroup <= columns) {
        round_group(x + k * 4, *group);
        continue;
      }
      std::byte padded[kGroup * 4] = {};
      __builtin_memcpy(padded, x + k * 4, (columns - k) * 4);
      round_group(padded, *group);
    }
  }
}

template <int Rows>
using Sums = Int32s[Rows][kBlockVectors];

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)

constexpr float kByteOffset = 0;

template <int Bits, int Rows>
FERRULE_INLINE void sum_group(Sums<Rows>& sums, GroupRows rows, const std::byte* codes) {
  FERRULE_UNROLL
  for (int quad = 0; quad < kQuads; ++quad) {
    const Int32s weights[] = {load_quad<Bits>(codes, quad, 0), load_quad<Bits>(codes, quad, 1)};
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Int32s x = splat(load<int32_t>(rows[r] + 4 * quad));
      // The instruction's first operand is the unsigned one.
      FERRULE_UNROLL
      for (int v = 0; v < kBlockVectors; ++v) MultiplyBytes::multiply(sums[r][v], weights[v], x);
    }
  }
}

#elif defined(__ARM_FEATURE_DOTPROD)

/// These instructions take signed bytes, so codes of 8 bits have this subtracted.
constexpr float kByteOffset = 128;

template <int Bits>
FERRULE_INLINE Int32s load_signed_quad(const std::byte* codes, int quad, int vector) {
  return load_quad<Bits>(codes, quad, vector) ^ (Bits == 8 ? static_cast<int32_t>(0x80808080) : 0);
}

#if defined(__ARM_FEATURE_MATMUL_INT8)
/// `smmla` multiplies 2 rows of 8 terms by 2 columns, and gives [r0 c0, r0 c1, r1 c0, r1 c1].
template <int Bits, int Rows>
FERRULE_INLINE void sum_pairs_of_rows(Sums<Rows>& sums, GroupRows rows, const std::byte* codes) {
  FERRULE_UNROLL
  for (int quad = 0; quad < kQuads; quad += 2) {
    int8x16_t x[Rows / 2];
    FERRULE_UNROLL
    for (int r = 0; r < Rows; r += 2) {
      x[r / 2] = vcombine_s8(load<int8x8_t>(rows[r] + 4 * quad), load<int8x8_t>(rows[r + 1] + 4 * quad));
    }
    FERRULE_UNROLL
    for (int v = 0; v < kBlockVectors; ++v) {
      const Int32s first = load_signed_quad<Bits>(codes, quad, v);
      const Int32s second = load_signed_quad<Bits>(codes, quad + 1, v);
      const Int32s columns[] = {vzip1q_s32(first, second), vzip2q_s32(first, second)};
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r][v] = vmmlaq_s32(sums[r][v], x[r / 2], bits_as<int8x16_t>(columns[r % 2]));
    }
  }
  FERRULE_UNROLL
  for (int i = 0; i < Rows / 2 * kBlockVectors; ++i) {
    Int32s& even = sums[i / kBlockVectors * 2][i % kBlockVectors];
    Int32s& odd = sums[i / kBlockVectors * 2 + 1][i % kBlockVectors];
    const Int32s left = even;
    even = __builtin_shufflevector(left, odd, 0, 1, 4, 5);
    odd = __builtin_shufflevector(left, odd, 2, 3, 6, 7);
  }
}
#endif

template <int Bits, int Rows>
FERRULE_INLINE void sum_group(Sums<Rows>& sums, GroupRows rows, const std::byte* codes) {
#if defined(__ARM_FEATURE_MATMUL_INT8)
  if constexpr (Rows % 2 == 0) return sum_pairs_of_rows<Bits, Rows>(sums, rows, codes);
#endif
  FERRULE_UNROLL
  for (int first = 0; first < kQuads; first += 4) {
    Int32s x[Rows];
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r) x[r] = load<Int32s>(rows[r] + 4 * first);
    FERRULE_UNROLL
    for (int i = 0; i < 4 * kBlockVectors; ++i) {
      const int v = i / 4;
      const Int32s weights = load_signed_quad<Bits>(codes, first + i % 4, v);
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) MultiplyBytes::multiply_lane(sums[r][v], x[r], i % 4, weights);
    }
  }
}

#else

constexpr float kByteOffset = 0;

/// Sums of nibbles times bytes, in 16 bits. None has more than 16 products of at most 15 x 127, so none overflows, and
/// x86's `vpmaddubsw` cannot saturate.
struct ShortSums {
#if defined(__aarch64__)
  Int16s low;
  Int16s high;

  FERRULE_INLINE void add(Int32s weights, Int32s x, bool is_first) {
    const auto a = bits_as<int8x16_t>(weights);
    const auto b = bits_as<int8x16_t>(x);
    low = is_first ? vmull_s8(vget_low_s8(a), vget_low_s8(b)) : vmlal_s8(low, vget_low_s8(a), vget_low_s8(b));
    high = is_first ? vmull_high_s8(a, b) : vmlal_high_s8(high, a, b);
  }
  FERRULE_INLINE Int32s widened() const { return vpaddlq_s16(vpaddq_s16(low, high)); }
#else
  Int32s pairs;

  FERRULE_INLINE void add(Int32s weights, Int32s x, bool is_first) {
#if defined(__AVX2__)
    const auto products = bits_as<Int16s>(FERRULE_X86(maddubs_epi16)(bits_as<Native>(weights), bits_as<Native>(x)));
#else
    const auto a = bits_as<Int16s>(weights);
    const auto b = bits_as<Int16s>(x);
    const Int16s products = (a & 15) * (b << 8 >> 8) + (a >> 8) * (b >> 8);
#endif
    pairs = bits_as<Int32s>(is_first ? products : bits_as<Int16s>(pairs) + products);
    settle(pairs);  // Or the compiler would sum in a tree, and run out of registers.
  }
  FERRULE_INLINE Int32s widened() const {
#if defined(__SSE2__)
    return bits_as<Int32s>(FERRULE_X86(madd_epi16)(bits_as<Native>(pairs), bits_as<Native>(splat(0x00010001))));
#else
    return (pairs << 16 >> 16) + (pairs >> 16);
#endif
  }
#endif
};

/// Codes of 8 bits take two passes, one for each of their nibbles.
template <int Bits, int Rows>
FERRULE_INLINE void sum_group(Sums<Rows>& sums, GroupRows rows, const std::byte* codes) {
  FERRULE_UNROLL
  for (int half = 0; half < Bits / 4; ++half) {
    ShortSums shorts[Rows][kBlockVectors] = {};
    FERRULE_UNROLL
    for (int quad = 0; quad < kQuads; ++quad) {
      Int32s weights[] = {load_quad<Bits>(codes, quad, 0), load_quad<Bits>(codes, quad, 1)};
      FERRULE_UNROLL
      for (Int32s& each : weights) each = Bits == 8 ? nibbles(each, half) : each;
      FERRULE_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const Int32s x = splat(load<int32_t>(rows[r] + 4 * quad));
        FERRULE_UNROLL
        for (int v = 0; v < kBlockVectors; ++v) shorts[r][v].add(weights[v], x, quad == 0);
      }
    }
    FERRULE_UNROLL
    for (int i = 0; i < Rows * kBlockVectors; ++i) {
      sums[i / kBlockVectors][i % kBlockVectors] += shorts[i / kBlockVectors][i % kBlockVectors].widened() << 4 * half;
    }
    asm("" : "+r"(codes), "+r"(rows.first));  // Loading again is cheaper than keeping all that was loaded.
  }
}

#endif

struct RoundedArithmetic {
  static constexpr int kGroupBytes = kRoundedGroupBytes;

  template <int Bits, int Rows>
  FERRULE_INLINE static void add_group(Floats (&totals)[Rows][kBlockVectors], GroupRows rows, const std::byte* codes,
                                       const BlockParameters& block) {
    Sums<Rows> sums = {};
    sum_group<Bits, Rows>(sums, rows, codes);
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const auto& group = *reinterpret_cast<const RoundedGroup*>(rows[r]);
      FERRULE_UNROLL
      for (int v = 0; v < kBlockVectors; ++v) {
        const Floats zero_point = block.zero_points[v] - (Bits == 8 ? kByteOffset : 0);
        const Floats sum = fma(zero_point, splat(group.minus_sum), to_floats(sums[r][v]));
        totals[r][v] = fma(sum, block.scales[v] * group.scale, totals[r][v]);
      }
    }
  }
};

template <bool InOrder>
void multiply(const Operands& operands) {
#if defined(__ARM_FEATURE_DOTPROD)
  if (operands.blocks->bits == 4 && operands.m >= kRowsToUnpackFor) return unpack_and_multiply<InOrder>(operands);
#endif
  run_blocks<RoundedArithmetic>(operands);
}

}  // namespace

extern const Routines blocks_s8_gemm{multiply<false>, round_rows};
#if defined(__ARM_FEATURE_DOTPROD) && !defined(__ARM_FEATURE_MATMUL_INT8)
extern const Routines blocks_s8_a55{multiply<true>, round_rows};
#endif

}  // namespace ferrule::gemm::FERRULE_ISA
