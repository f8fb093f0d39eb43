#pragma once

#include "simd/vectors.h"

// Vectors of float64, and their commonest functions, to within a few units in the last place.
namespace ferrule::simd::FERRULE_ISA {

constexpr int kDoubleLanes = kVectorBytes / 8;
using Doubles = double __attribute__((vector_size(kVectorBytes)));
using Int64s = int64_t __attribute__((vector_size(kVectorBytes)));

FERRULE_INLINE Doubles splat(double value) { return value - Doubles{}; }
FERRULE_INLINE Doubles abs(Doubles x) { return bits_as<Doubles>(bits_as<Int64s>(x) & INT64_MAX); }
/// With the sign flipped where the top bit of `sign` is set.
FERRULE_INLINE Doubles times_sign(Doubles x, Int64s sign) {
  return bits_as<Doubles>(bits_as<Int64s>(x) ^ (sign & INT64_MIN));
}
/// NaN stays.
FERRULE_INLINE Doubles clamp(Doubles x, double lowest, double highest) {
  x = x < lowest ? splat(lowest) : x;
  return x > highest ? splat(highest) : x;
}

/// The sum of `term(k) * x^k` for k below `Count`. The terms are worked out when this is compiled.
template <int Count, int K = 0, class Term>
FERRULE_INLINE Doubles power_series(Doubles x, Term term) {
  constexpr double kOwn = Term{}(K);
  if constexpr (K + 1 == Count) {
    return splat(kOwn);
  } else {
    return power_series<Count, K + 1>(x, term) * x + kOwn;
  }
}

FERRULE_INLINE constexpr double factorial(int n) {
  double product = 1;
  for (int k = 2; k <= n; ++k) product *= k;
  return product;
}

/// Adding this rounds to a whole number, and leaves that in the last bits.
constexpr double kDoubleMagic = 0x1.8p52;

/// 2^n, for a whole n from -1022 to 1023.
FERRULE_INLINE Doubles power_of_two(Doubles n) {
  return bits_as<Doubles>(bits_as<Int64s>(n + (kDoubleMagic + 1023)) << 52);
}

/// e^x is `(1 + fraction) * 2^n`.
struct DoubleExponential {
  Doubles n;
  Doubles fraction;

  FERRULE_INLINE explicit DoubleExponential(Doubles x) : n(x * 1.4426950408889634 + kDoubleMagic - kDoubleMagic) {
    // ln 2 in two parts, the first so short that its multiples are exact.
    const Doubles r = x - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33;
    fraction = r * r * power_series<12>(r, [](int k) { return 1 / factorial(k + 2); }) + r;
  }
};

FERRULE_INLINE Doubles exp(Doubles x) {
  const DoubleExponential parts(clamp(x, -750, 715));
  const Doubles half = parts.n * 0.5 + kDoubleMagic - kDoubleMagic;
  return (parts.fraction + 1) * power_of_two(half) * power_of_two(parts.n - half);
}

FERRULE_INLINE Doubles tanh(Doubles x) {
  const DoubleExponential parts(clamp(abs(x), 0, 20) * 2);
  const Doubles power = power_of_two(parts.n);
  const Doubles less_one = power * parts.fraction + (power - 1);
  return times_sign(less_one / (less_one + 2), bits_as<Int64s>(x));
}

FERRULE_INLINE Doubles log(Doubles x) {
  if (!all_lanes((x >= 0x1p-1022) & (x < __builtin_inf()))) [[unlikely]] {
    for (int i = 0; i < kDoubleLanes; ++i) x[i] = __builtin_log(x[i]);
    return x;
  }
  using UInt64s = uint64_t __attribute__((vector_size(kVectorBytes)));
  // x is m * 2^n, with m within a factor of the square root of 2 of 1.
  const auto bits = bits_as<UInt64s>(x);
  const UInt64s biased = (bits + (bits_as<uint64_t>(1.0) - bits_as<uint64_t>(0.7071067811865476))) >> 52;
  const auto m = bits_as<Doubles>(bits - ((biased - 1023) << 52));
  const Doubles n = bits_as<Doubles>(biased + bits_as<uint64_t>(kDoubleMagic)) - (kDoubleMagic + 1023);
  const Doubles s = (m - 1) / (m + 1);
  return n * 0.6931471805599453 + s * power_series<11>(s * s, [](int k) { return 2.0 / (2 * k + 1); });
}

/// sin(x + quarters * pi / 2), for no quarter or one.
template <int Quarters>
FERRULE_INLINE Doubles shifted_sine(Doubles x) {
  // Beyond this, the parts of pi below no longer multiply exactly.
  if (!all_lanes(abs(x) < 1e5)) [[unlikely]] {
    for (int i = 0; i < kDoubleLanes; ++i) x[i] = Quarters == 0 ? __builtin_sin(x[i]) : __builtin_cos(x[i]);
    return x;
  }
  const Doubles half_turns = x * 0.3183098861837907 + Quarters * 0.5 + kDoubleMagic;
  const Doubles n = half_turns - kDoubleMagic - Quarters * 0.5;
  const Doubles r = x - n * 0x1.921fb544p1 - n * 0x1.0b4611a6p-33 - n * 0x1.3198a2e037073p-68;
  const Doubles rest = power_series<10>(r * r, [](int k) { return (k % 2 == 0 ? -1 : 1) / factorial(2 * k + 3); });
  return times_sign(r * r * r * rest + r, bits_as<Int64s>(half_turns) << 63);
}

}  // namespace ferrule::simd::FERRULE_ISA
