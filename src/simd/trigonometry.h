#pragma once

#include "simd/functions.h"

// The circular and hyperbolic functions of vectors, and their inverses, as accurate as those of functions.h.
namespace ferrule::simd::FERRULE_ISA {

constexpr float kHalfPi = 1.57079633F;
constexpr float kNan = __builtin_nanf("");

/// Whether the parts of pi in `less_half_turns` multiply exactly, for every lane.
FERRULE_INLINE bool are_moderate_angles(Floats x) { return all_lanes(abs(x) < 10000); }

/// x - n * pi
FERRULE_INLINE Floats less_half_turns(Floats x, Floats n) {
  return fma(n, splat(-1.509957991e-7F), fma(n, splat(-9.675025940e-4F), fma(n, splat(-3.140625F), x)));
}

/// For |r| up to pi / 2.
FERRULE_INLINE Floats small_sine(Floats r) {
  const Floats square = r * r;
  return fma(r * square, polynomial(square, 2.60605977e-06F, -0.000198099103F, 0.00833307329F, -0.1666666F), r);
}

/// sin(x + quarters * pi / 2), for no quarter or one.
template <int Quarters>
FERRULE_INLINE Floats shifted_sine(Floats x) {
  if (!are_moderate_angles(x)) [[unlikely]] {
    for (int i = 0; i < kLanes; ++i) x[i] = Quarters == 0 ? __builtin_sinf(x[i]) : __builtin_cosf(x[i]);
    return x;
  }
  const Floats half_turns = round(fma(x, splat(0.318309886F), splat(Quarters * 0.5F)));
  const Floats sine = small_sine(less_half_turns(x, half_turns - Quarters * 0.5F));
  return times_sign(sine, bits_as<Floats>(round_to_int(half_turns) << 31));
}

FERRULE_INLINE Floats tan(Floats x) {
  const Floats quarters = round(x * 0.636619772F);
  const Floats r = less_half_turns(x, quarters * 0.5F);
  // Near a zero or a pole, the rounding of pi would show in the result.
  if (!all_lanes(abs(x) <= abs(r) * 0x1p16F) || !are_moderate_angles(x)) [[unlikely]] {
    for (int i = 0; i < kLanes; ++i) x[i] = __builtin_tanf(x[i]);
    return x;
  }
  const Floats sine = small_sine(r);
  const Floats cosine = sqrt(1 - sine * sine);
  const Int32s is_odd = (round_to_int(quarters) & 1) != 0;
  return (is_odd ? -cosine : sine) / (is_odd ? sine : cosine);
}

/// For x from 0 to 1.
FERRULE_INLINE Floats small_atan(Floats x) {
  const Floats square = x * x;
  return fma(x * square,
             polynomial(square, 0.00292068769F, -0.0163679108F, 0.0432118343F, -0.0755221217F, 0.106660037F,
                        -0.142110551F, 0.199937728F, -0.333331527F),
             x);
}

FERRULE_INLINE Floats atan(Floats x) {
  const Floats a = abs(x);
  const Floats angle = small_atan(a > 1 ? 1 / a : a);
  return times_sign(a > 1 ? kHalfPi - angle : angle, x);
}

FERRULE_INLINE Floats atan2(Floats y, Floats x) {
  const Int32s is_steep = abs(y) > abs(x);
  // Two zeros have the ratio 0, and two infinities 1.
  const Floats tie = y == 0 ? Floats{} : splat(1.0F);
  const Floats ratio = abs(y) == abs(x) ? tie : abs(is_steep ? x : y) / abs(is_steep ? y : x);
  const Floats angle = is_steep ? kHalfPi - small_atan(ratio) : small_atan(ratio);
  return times_sign(bits_as<Int32s>(x) < 0 ? 2 * kHalfPi - angle : angle, y);
}

/// asin(|x|) up to a half, and beyond that acos(|x|) / 2.
FERRULE_INLINE Floats folded_asin(Floats x) {
  const Floats a = abs(x);
  const Floats square = a > 0.5F ? (1 - a) * 0.5F : a * a;
  const Floats s = a > 0.5F ? sqrt(square) : a;
  return fma(s * square, polynomial(square, 0.0422185893F, 0.0241475886F, 0.0454771012F, 0.0749524175F, 0.166667539F),
             s);
}

FERRULE_INLINE Floats asin(Floats x) {
  const Floats angle = folded_asin(x);
  return times_sign(abs(x) > 0.5F ? kHalfPi - 2 * angle : angle, x);
}

FERRULE_INLINE Floats acos(Floats x) {
  const Floats angle = folded_asin(x);
  const Floats near_an_end = x < 0 ? 2 * (kHalfPi - angle) : 2 * angle;
  return abs(x) > 0.5F ? near_an_end : kHalfPi - times_sign(angle, x);
}

FERRULE_INLINE Floats cosh(Floats x) {
  // By halves, since e^x overflows before its half does.
  const Floats root = exp(abs(x) * 0.5F);
  return fma(root * 0.5F, root, 0.5F / (root * root));
}

FERRULE_INLINE Floats sinh(Floats x) {
  const Floats e = expm1(min(splat(10.0F), abs(x)));
  return times_sign(abs(x) > 10 ? cosh(x) : (e + e / (e + 1)) * 0.5F, x);
}

/// log(1 + x), for x of 0 or more.
FERRULE_INLINE Floats log1p(Floats x) { return x < 1 ? log_ratio(x / (x + 2)) : log(x + 1); }

/// Beyond this, asinh and acosh are log(2 x), and their squares could overflow.
constexpr float kLargeHyperbolic = 1e6F;

FERRULE_INLINE Floats asinh(Floats x) {
  const Floats a = abs(x);
  const Int32s is_large = a > kLargeHyperbolic;
  const Floats result = log1p(is_large ? a : a + a * a / (1 + sqrt(fma(a, a, splat(1.0F)))));
  return times_sign(is_large ? result + 0.693147181F : result, x);
}

FERRULE_INLINE Floats acosh(Floats x) {
  const Floats t = x < 1 ? splat(kNan) : x - 1;
  const Int32s is_large = t > kLargeHyperbolic;
  const Floats result = log1p(is_large ? t : t + sqrt(t * (t + 2)));
  return is_large ? result + 0.693147181F : result;
}

FERRULE_INLINE Floats atanh(Floats x) {
  const Floats a = abs(x) > 1 ? splat(kNan) : abs(x);
  return times_sign(log1p(2 * a / (1 - a)) * 0.5F, x);
}

}  // namespace ferrule::simd::FERRULE_ISA
