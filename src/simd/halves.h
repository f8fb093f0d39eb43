#pragma once

#include "simd/narrow.h"

// Floats of 16 bits, which are stored so and computed with as float32.
namespace ferrule::simd::FERRULE_ISA {

using Halves = uint16_t __attribute__((vector_size(kVectorBytes / 2)));

#if defined(__AVX512F__)
FERRULE_INLINE Floats from_halves(Halves x) { return _mm512_cvtph_ps(bits_as<__m256i>(x)); }
FERRULE_INLINE Halves to_halves(Floats x) { return bits_as<Halves>(_mm512_cvtps_ph(x, _MM_FROUND_NO_EXC)); }
#elif defined(__AVX2__)
FERRULE_INLINE Floats from_halves(Halves x) { return _mm256_cvtph_ps(bits_as<__m128i>(x)); }
FERRULE_INLINE Halves to_halves(Floats x) { return bits_as<Halves>(_mm256_cvtps_ph(x, _MM_FROUND_NO_EXC)); }
#elif defined(__aarch64__)
FERRULE_INLINE Floats from_halves(Halves x) { return vcvt_f32_f16(bits_as<float16x4_t>(x)); }
FERRULE_INLINE Halves to_halves(Floats x) { return bits_as<Halves>(vcvt_f16_f32(x)); }
#else
// float16 has 5 bits of exponent and 10 of fraction, where float32 has 8 and 23. No float32 on the way is denormal, so
// the results hold where those are flushed.
constexpr int32_t kHalfRebias = (127 - 15) << 23;

FERRULE_INLINE Floats from_halves(Halves x) {
  const auto bits = __builtin_convertvector(x, Int32s);
  const Int32s magnitude = bits & 0x7FFF;
  const Int32s normal = (magnitude << 13) + (magnitude >= 0x7C00 ? splat(2 * kHalfRebias) : splat(kHalfRebias));
  const auto denormal = bits_as<Int32s>(to_floats(magnitude) * 0x1p-24F);
  return bits_as<Floats>((magnitude < 0x400 ? denormal : normal) | (bits & 0x8000) << 16);
}

FERRULE_INLINE Halves to_halves(Floats x) {
  const auto magnitude = bits_as<Int32s>(abs(x));
  const Int32s normal = (magnitude - kHalfRebias + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  // The last place of 0.5 is that of a denormal half, so the sum rounds to one.
  const Int32s denormal = bits_as<Int32s>(abs(x) + 0.5F) - 0x3F000000;
  const Int32s finite = abs(x) < 0x1p-14F ? denormal : normal;
  const Int32s beyond = magnitude > 0x7F800000 ? splat(0x7E00) : splat(0x7C00);
  return __builtin_convertvector((abs(x) < 0x1p16F ? finite : beyond) | (bits_as<Int32s>(x) >> 16 & 0x8000), Halves);
}
#endif

#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
/// Where the processor computes in float16, a vector holds twice the lanes.
using Float16s = float16x8_t;
constexpr int kHalfLanes = 2 * kLanes;

FERRULE_INLINE Float16s splat_half(float x) { return vdupq_n_f16(static_cast<float16_t>(x)); }
FERRULE_INLINE Float16s fma(Float16s a, Float16s b, Float16s c) { return vfmaq_f16(c, a, b); }
FERRULE_INLINE Float16s min(Float16s a, Float16s b) { return vminq_f16(a, b); }
FERRULE_INLINE Float16s max(Float16s a, Float16s b) { return vmaxq_f16(a, b); }
FERRULE_INLINE Float16s clamp(Float16s x, Float16s lowest, Float16s highest) { return min(highest, max(lowest, x)); }
#endif

/// From Float, Float16, BFloat16 or Int8.
template <Number Stored, class Lanes = Whole>
FERRULE_INLINE Floats load_as(const void* from, Lanes lanes = {}) {
  if constexpr (Stored == Number::Float) {
    return load(from, lanes);
  } else if constexpr (Stored == Number::Int8) {
    return load_floats<int8_t>(from, lanes);
  } else if constexpr (Stored == Number::BFloat16) {
    return bits_as<Floats>(load_widened<uint16_t>(from, lanes) << 16);
  } else {
    Halves halves{};
    __builtin_memcpy(&halves, from, 2 * lanes.count);
    return from_halves(halves);
  }
}

template <class Lanes>
FERRULE_INLINE void store_halves(void* to, Halves x, Lanes lanes) {
  if (lanes.count == kLanes) return store(to, x);
  const Halves in_memory = x;
  copy_few<kVectorBytes / 2>(to, &in_memory, int64_t{2} * lanes.count);
}

}  // namespace ferrule::simd::FERRULE_ISA
