#pragma once

#include "simd/vectors.h"

// Elementary functions of vectors, to within a few units in the last place unless they say otherwise. The polynomials
// are minimax fits, with the highest power first.
namespace ferrule::simd::FERRULE_ISA {

constexpr float kLog2E = 1.44269504F;

template <class... Rest>
FERRULE_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats sum = splat(highest);
  ((sum = fma(sum, x, splat(rest))), ...);
  return sum;
}

/// Ties go to even.
FERRULE_INLINE Floats round(Floats x) {
#if defined(__AVX512F__)
  return _mm512_roundscale_ps(x, _MM_FROUND_NO_EXC);
#elif defined(__AVX2__)
  return _mm256_round_ps(x, _MM_FROUND_NO_EXC);
#elif defined(__aarch64__)
  return vrndnq_f32(x);
#else
  return abs(x) < 0x1p23F ? times_sign(abs(x) + 0x1p23F - 0x1p23F, x) : x;
#endif
}

/// x * 2^n, for a whole n from -250 to 250.
FERRULE_INLINE Floats scale(Floats x, Floats n) {
#if defined(__AVX512F__)
  return _mm512_scalef_ps(x, n);
#else
  const Int32s exponent = round_to_int(n);
  const Int32s half = exponent >> 1;
  return x * bits_as<Floats>((half + 127) << 23) * bits_as<Floats>((exponent - half + 127) << 23);
#endif
}

/// 2^(x + Shift), or 0 where that is below the normal floats.
template <int Shift, bool MayOverflow = true>
FERRULE_INLINE Floats scaled_exp2(Floats x) {
  x = max(splat(-127.0F - Shift), x);
  if (MayOverflow) x = min(splat(128.0F - Shift), x);
  // The sum's last bits are the biased exponent.
  constexpr float kMagic = 0x1.8p23F + 127 + Shift;
  const Floats shifted = x + kMagic;
  const Floats rest = x - (shifted - kMagic);
  return polynomial(rest, 0.00132647269F, 0.00967151266F, 0.0555073374F, 0.240222421F, 0.693146978F, 1.0F) *
         bits_as<Floats>(bits_as<Int32s>(shifted) << 23);
}

/// 2^x, which may be 0 below the normal floats. From 2^127 on it may be infinity.
FERRULE_INLINE Floats exp2(Floats x) {
#if defined(__AVX512F__)
  // These two instructions split x into its floor and the rest, and cope with any magnitude.
  const Floats rest = _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
  return _mm512_scalef_ps(
      polynomial(rest, 0.00186713011F, 0.00901703022F, 0.0557999132F, 0.24016445F, 0.693151312F, 1.0F), x);
#else
  return scaled_exp2<0>(x);
#endif
}

/// The same for x up to 0.
FERRULE_INLINE Floats exp2_up_to_one(Floats x) { return kVectorBytes == 64 ? exp2(x) : scaled_exp2<0, false>(x); }

/// 2^x for x up to 0, down through the denormals. A result of 0 takes no underflow, which is slow on some cores.
FERRULE_INLINE Floats gradual_exp2(Floats x) {
#if defined(__AVX512F__)
  return exp2(x < -151 ? splat(-kInfinity) : x);
#else
  return scaled_exp2<24, false>(x) * 0x1p-24F;
#endif
}

/// e^x is `(1 + fraction) * 2^n`.
struct Exponential {
  /// Adding this rounds to a whole number, and leaves that in the last bits as a biased exponent.
  static constexpr float kMagic = 0x1.8p23F + 127;

  Floats biased_n;
  Floats fraction;

  FERRULE_INLINE explicit Exponential(Floats x) : biased_n(fma(x, splat(kLog2E), splat(kMagic))) {
    // ln 2 in two parts, the first so short that its multiples are exact.
    const Floats r = fma(n(), splat(2.12194440e-4F), fma(n(), splat(-0.693359375F), x));
    fraction = fma(r * r, polynomial(r, 0.00139464391F, 0.0083665773F, 0.0416662822F, 0.16666543F, 0.5F), r);
  }
  FERRULE_INLINE Floats n() const { return biased_n - kMagic; }
};

FERRULE_INLINE Floats exp(Floats x) {
  const Exponential parts(clamp(x, splat(-110.0F), splat(90.0F)));
  return scale(parts.fraction + 1, parts.n());
}

/// e^x - 1, for x from -80 to 80.
FERRULE_INLINE Floats expm1(Floats x) {
  const Exponential parts(x);
  const auto power = bits_as<Floats>(bits_as<Int32s>(parts.biased_n) << 23);
  return fma(power, parts.fraction, power - 1);
}

/// log((1 + s) / (1 - s)), for |s| up to 1/3.
FERRULE_INLINE Floats log_ratio(Floats s) {
  return s * polynomial(s * s, 2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F);
}

FERRULE_INLINE Floats log(Floats x) {
  // A denormal's bits, read as an integer, are its value times 2^149.
  const Int32s is_denormal = x < 0x1p-126F;
  const auto bits = bits_as<Int32s>(is_denormal ? to_floats(bits_as<Int32s>(x)) : x);
  // x is m * 2^n, with m from 2/3 to 4/3.
  const Int32s exponent = (bits - 0x3F2AAAAB) >> 23;
  const auto m = bits_as<Floats>(bits - (exponent << 23));
  const Int32s n = exponent - (is_denormal & 149);
  const Floats result = fma(to_floats(n), splat(0.693147181F), log_ratio((m - 1) / (m + 1)));
  const Floats special = x == 0 ? splat(-kInfinity) : x < 0 ? splat(__builtin_nanf("")) : x;
  return (x > 0) & (x < kInfinity) ? result : special;
}

FERRULE_INLINE Floats sigmoid(Floats x) { return 1 / (exp2(x * -kLog2E) + 1); }

FERRULE_INLINE Floats tanh(Floats x) {
  const Floats e = expm1(min(splat(10.0F), abs(x)) * 2);
  return times_sign(e / (e + 2), x);
}

FERRULE_INLINE Floats softplus(Floats x) {
  const Floats e = exp(-abs(x));
  return max(Floats{}, x) + log_ratio(e / (e + 2));
}

FERRULE_INLINE Floats erf(Floats x) {
  const Floats a = min(splat(4.0F), abs(x));
  const Floats log_erfc = a * polynomial(a, -3.05068828e-05F, 0.000315142082F, -0.00109098045F, -0.000392372859F,
                                         0.0194279778F, -0.102841782F, -0.636614002F, -1.12837924F);
  return times_sign(-expm1(log_erfc), x);
}

/// To within 2e-7 or so, but not relative to the tiny values of the negative tail.
FERRULE_INLINE Floats gelu(Floats x) {
  const Floats a = min(splat(6.0F), abs(x));
  const Floats log2_tail = polynomial(a, 2.70274778e-05F, -0.000715592661F, 0.00790259226F, -0.053133477F, -0.45898087F,
                                      -1.15113302F, -1.0F);
  // Unlike max(0, x), the difference is NaN at minus infinity, as the formula is.
  return fma(-a, exp2_up_to_one(log2_tail), x - min(Floats{}, x));
}

}  // namespace ferrule::simd::FERRULE_ISA
