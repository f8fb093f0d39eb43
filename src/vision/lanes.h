#pragma once

#include <array>
#include <cstdint>

// Four pixels side by side. The compiler's vectors become SSE2 or NEON, which every target has, so nothing is
// dispatched.
namespace ferrule::vision {

inline constexpr int kLanes = 4;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Words = int32_t __attribute__((vector_size(4 * kLanes)));
/// One vector for each channel.
using Colours = std::array<Floats, 3>;

inline Floats splat(float value) { return value - Floats{}; }
inline Floats mix(Floats a, Floats b, Floats share) { return a + (b - a) * share; }

inline Floats clamp(Floats x, float lowest, float highest) {
  x = x > lowest ? x : splat(lowest);
  return x < highest ? x : splat(highest);
}

/// Ties go to even. Adding 1.5 * 2^23 pushes the fraction out of a float.
inline Words round_to_words(Floats x) {
  constexpr float kShift = 12582912;
  return __builtin_convertvector(x + kShift - kShift, Words);
}

}  // namespace ferrule::vision
