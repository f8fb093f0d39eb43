#pragma once

#include "simd/vectors.h"

// Requantising many vectors at once on NEON, with the same bits as everywhere else.
//
// Each stage is applied to all the vectors before the next begins, since an in-order core would otherwise wait four
// cycles for every result. Conversions between integers and floats are slow on the big cores, and small sums avoid
// them. Such a sum starts from kUnitFloatBits, so its bits already are the float U + sum:
//
//     (U + sum) - U  ->  * multiplier  ->  + U, which rounds to even  ->  the low 16 bits are the result
namespace ferrule::simd::FERRULE_ISA {

/// Replaces each of the vectors by `stage(vector, its index)`.
template <class Vector, int Count, class Stage>
FERRULE_INLINE void for_all(Vector (&vectors)[Count], Stage stage) {
  FERRULE_UNROLL
  for (int i = 0; i < Count; ++i) {
    vectors[i] = bits_as<Vector>(stage(vectors[i], i));
    settle(vectors[i]);
  }
}

FERRULE_INLINE Int16s low_halves(Int32s a, Int32s b) {
  return __builtin_shufflevector(bits_as<Int16s>(a), bits_as<Int16s>(b), 0, 2, 4, 6, 8, 10, 12, 14);
}

#if defined(__aarch64__)
FERRULE_INLINE Int16s narrow_saturating(Int32s a, Int32s b) { return vqmovn_high_s32(vqmovn_s32(a), b); }
FERRULE_INLINE Int8s narrow_saturating(Int16s a, Int16s b) { return vqmovn_high_s16(vqmovn_s16(a), b); }
FERRULE_INLINE Int32s round_saturating(Floats x) { return round_to_int(x); }
#else
FERRULE_INLINE Int16s narrow_saturating(Int32s a, Int32s b) { return vcombine_s16(vqmovn_s32(a), vqmovn_s32(b)); }
FERRULE_INLINE Int8s narrow_saturating(Int16s a, Int16s b) { return vcombine_s8(vqmovn_s16(a), vqmovn_s16(b)); }
FERRULE_INLINE Int32s round_saturating(Floats x) { return round_to_int(clamp(x, splat(-512.0F), splat(512.0F))); }
#endif

/// Into int16, from sums that are not small. Sum `i` is scaled by `multipliers[i % Columns]`.
template <int Count, int Columns>
FERRULE_INLINE void requantize_to_shorts(Int32s (&sums)[Count], const Floats (&multipliers)[Columns],
                                         const OutputStage& output_stage, Int16s (&shorts)[Count / 2]) {
  const Floats lowest = splat(output_stage.lowest);
  const Floats highest = splat(output_stage.highest);
  const Int16s zero_point = vdupq_n_s16(static_cast<int16_t>(output_stage.zero_point));
  const auto unit = bits_as<Floats>(splat(kUnitFloatBits));
  for_all(sums, [](Int32s x, int /*i*/) FERRULE_INLINED { return to_floats(x); });
  for_all(sums, [&](Int32s x, int i) FERRULE_INLINED { return bits_as<Floats>(x) * multipliers[i % Columns]; });
  for_all(sums, [&](Int32s x, int /*i*/) FERRULE_INLINED { return max(lowest, bits_as<Floats>(x)); });
  for_all(sums, [&](Int32s x, int /*i*/) FERRULE_INLINED { return min(highest, bits_as<Floats>(x)); });
  for_all(sums, [&](Int32s x, int /*i*/) FERRULE_INLINED { return bits_as<Floats>(x) + unit; });
  FERRULE_UNROLL
  for (int k = 0; k < Count / 2; ++k) shorts[k] = low_halves(sums[2 * k], sums[2 * k + 1]) + zero_point;
}

class Requantizer {
 public:
  /// `are_small` if the sums have started from kUnitFloatBits.
  FERRULE_INLINE Requantizer(const OutputStage& output_stage, bool are_small)
      : output_stage_(output_stage), are_small_(are_small) {}

  /// `bytes[k]` gets the results of sums `4 * k` to `4 * k + 3`. Sum `i` is scaled by `multipliers[i % Columns]`.
  template <int Count, int Columns>
  FERRULE_INLINE void operator()(Int32s (&sums)[Count], const Floats (&multipliers)[Columns],
                                 Int8s (&bytes)[(Count + 3) / 4]) const {
    constexpr int kPairs = (Count + 1) / 2;
    Int16s shorts[kPairs];
    const auto scale = [&](Int32s x, int i) FERRULE_INLINED { return bits_as<Floats>(x) * multipliers[i % Columns]; };
    const auto second = [&](int pair) FERRULE_INLINED { return sums[least(2 * pair + 1, Count - 1)]; };
    const bool is_plain = output_stage_.is_plain_int8;
    if (are_small_) [[likely]] {
      auto unit = bits_as<Floats>(splat(kUnitFloatBits));
      settle(unit);  // As a constant, it would be loaded again for each use.
      // An even zero point does not change which way a tie goes.
      const auto rounder = bits_as<Floats>(splat(kUnitFloatBits + (is_plain ? output_stage_.zero_point : 0)));
      for_all(sums, [&](Int32s x, int /*i*/) FERRULE_INLINED { return bits_as<Floats>(x) - unit; });
      for_all(sums, scale);
      for_all(sums, [&](Int32s x, int /*i*/) FERRULE_INLINED { return bits_as<Floats>(x) + rounder; });
      fill(shorts, [&](int k) FERRULE_INLINED { return low_halves(sums[2 * k], second(k)); });
    } else {
      for_all(sums, [](Int32s x, int /*i*/) FERRULE_INLINED { return to_floats(x); });
      for_all(sums, scale);
      for_all(sums, [](Int32s x, int /*i*/) FERRULE_INLINED { return round_saturating(bits_as<Floats>(x)); });
      fill(shorts, [&](int k) FERRULE_INLINED { return narrow_saturating(sums[2 * k], second(k)); });
    }
    const auto narrow = [&](int k) FERRULE_INLINED {
      return narrow_saturating(shorts[2 * k], shorts[least(2 * k + 1, kPairs - 1)]);
    };
    if (are_small_ && is_plain) [[likely]] {
      return fill(bytes, narrow);
    }
    // Unsigned results are worked out as signed ones, and flipped at the end.
    const int32_t flip = output_stage_.number == Number::UInt8 ? 128 : 0;
    const int32_t zero_point = output_stage_.zero_point - flip;
    const Int16s offset = vdupq_n_s16(static_cast<int16_t>(zero_point));
    const Int8s lowest = vdupq_n_s8(static_cast<int8_t>(static_cast<int32_t>(output_stage_.lowest) + zero_point));
    const Int8s highest = vdupq_n_s8(static_cast<int8_t>(static_cast<int32_t>(output_stage_.highest) + zero_point));
    for_all(shorts, [&](Int16s x, int /*i*/) FERRULE_INLINED { return vqaddq_s16(x, offset); });
    fill(bytes, narrow);
    for_all(bytes, [&](Int8s x, int /*i*/)
                       FERRULE_INLINED { return vminq_s8(vmaxq_s8(x, lowest), highest) ^ static_cast<int8_t>(flip); });
  }

 private:
  template <class Vector, int Count, class Make>
  FERRULE_INLINE static void fill(Vector (&vectors)[Count], Make make) {
    FERRULE_UNROLL
    for (int i = 0; i < Count; ++i) vectors[i] = make(i);
  }

  const OutputStage& output_stage_;
  bool are_small_;
};

}  // namespace ferrule::simd::FERRULE_ISA
