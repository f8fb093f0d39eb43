#pragma once

#include "backends/cpu/kernels/family.h"
#include "simd/halves.h"

// Winograd's minimal filtering for 3 x 3 and 5 x 5 windows. Tiles of 2 interpolate at 0 and ±1, and integer tiles of 4
// at ±2 as well. Those transforms have whole coefficients, and so are exact; the fractions are in the weights
// (winograd_layer.cpp).
namespace ferrule::cpu::FERRULE_ISA {

template <class Vector>
FERRULE_INLINE void spread(const Vector (&d)[4], Vector (&out)[4]) {
  out[0] = d[0] - d[2];
  out[1] = d[1] + d[2];
  out[2] = d[2] - d[1];
  out[3] = d[3] - d[1];
}

template <class Vector>
FERRULE_INLINE void gather(const Vector (&m)[4], Vector (&out)[2]) {
  out[0] = m[0] + m[1] + m[2];
  out[1] = m[1] - m[2] + m[3];
}

template <int Factor, class Vector>
FERRULE_INLINE Vector add_multiple(Vector sum, Vector x) {
  if constexpr (Factor < 0) return sum - x * -Factor;
  return sum + x * (Factor < 0 ? 0 : Factor);
}

FERRULE_INLINE void spread(const Int16s (&d)[6], Int16s (&out)[6]) {
  const Int16s even_ones = add_multiple<-4>(d[4], d[2]);
  const Int16s odd_ones = add_multiple<-4>(d[3], d[1]);
  const Int16s even_twos = d[4] - d[2];
  const Int16s odd_twos = d[3] - d[1];
  out[0] = add_multiple<4>(even_twos, d[0] - d[2]);
  out[1] = even_ones + odd_ones;
  out[2] = even_ones - odd_ones;
  out[3] = add_multiple<2>(even_twos, odd_twos);
  out[4] = add_multiple<-2>(even_twos, odd_twos);
  out[5] = add_multiple<-4>(d[5] - d[3], odd_twos);
}

FERRULE_INLINE void gather(const UInt32s (&m)[6], UInt32s (&out)[4]) {
  const UInt32s even_ones = m[1] + m[2];
  const UInt32s odd_ones = m[1] - m[2];
  const UInt32s even_twos = m[3] + m[4];
  const UInt32s odd_twos = m[3] - m[4];
  out[0] = m[0] + even_ones + even_twos;
  out[1] = add_multiple<2>(odd_ones, odd_twos);
  out[2] = add_multiple<4>(even_ones, even_twos);
  out[3] = add_multiple<4>(add_multiple<8>(odd_ones, odd_twos), m[5]);
}

constexpr float kNearSquared = kNearPoint * kNearPoint;
constexpr float kFarSquared = kFarPoint * kFarPoint;

FERRULE_INLINE Floats scaled(Floats x, float factor) { return x * factor; }
FERRULE_INLINE Floats add_scaled(Floats sum, Floats x, float factor) { return fma(x, splat(factor), sum); }
#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
FERRULE_INLINE Float16s scaled(Float16s x, float factor) { return x * splat_half(factor); }
FERRULE_INLINE Float16s add_scaled(Float16s sum, Float16s x, float factor) { return fma(x, splat_half(factor), sum); }
#endif

/// The product of the two points is 1.
template <class Vector>
FERRULE_INLINE void spread(const Vector (&d)[6], Vector (&out)[6]) {
  const Vector even_near = add_scaled(d[4], d[2], -kFarSquared);
  const Vector odd_near = add_scaled(d[3], d[1], -kFarSquared);
  const Vector even_far = add_scaled(d[4], d[2], -kNearSquared);
  const Vector odd_far = add_scaled(d[3], d[1], -kNearSquared);
  out[0] = add_scaled(d[0] + d[4], d[2], -kNearSquared - kFarSquared);
  out[1] = add_scaled(even_near, odd_near, kNearPoint);
  out[2] = add_scaled(even_near, odd_near, -kNearPoint);
  out[3] = add_scaled(even_far, odd_far, kFarPoint);
  out[4] = add_scaled(even_far, odd_far, -kFarPoint);
  out[5] = add_scaled(d[1] + d[5], d[3], -kNearSquared - kFarSquared);
}

template <class Vector>
FERRULE_INLINE void gather(const Vector (&m)[6], Vector (&out)[4]) {
  const Vector even_near = m[1] + m[2];
  const Vector odd_near = m[1] - m[2];
  const Vector even_far = m[3] + m[4];
  const Vector odd_far = m[3] - m[4];
  out[0] = m[0] + even_near + even_far;
  out[1] = add_scaled(scaled(odd_near, kNearPoint), odd_far, kFarPoint);
  out[2] = add_scaled(scaled(even_near, kNearSquared), even_far, kFarSquared);
  out[3] = add_scaled(add_scaled(m[5], odd_near, kNearSquared * kNearPoint), odd_far, kFarSquared * kFarPoint);
}

/// For a 5 x 5 window.
template <class Vector>
FERRULE_INLINE void gather(const Vector (&m)[6], Vector (&out)[2]) {
  out[0] = m[0] + (m[1] + m[2]) + (m[3] + m[4]);
  out[1] = add_scaled(add_scaled(m[5], m[1] - m[2], kNearPoint), m[3] - m[4], kFarPoint);
}

/// Applies `transform` down the columns of a square of `In` vectors and then along its rows, each of which it hands to
/// `write`.
template <class Vector, int In, int Out, class Read, class Write>
FERRULE_INLINE void transform_square(void (*transform)(const Vector (&)[In], Vector (&)[Out]), int rows, Read read,
                                     Write write) {
  Vector halfway[Out][In];
  FERRULE_UNROLL
  for (int x = 0; x < In; ++x) {
    Vector column[In];
    Vector result[Out];
    FERRULE_UNROLL
    for (int y = 0; y < In; ++y) column[y] = read(y * In + x);
    transform(column, result);
    FERRULE_UNROLL
    for (int y = 0; y < Out; ++y) halfway[y][x] = result[y];
  }
  FERRULE_UNROLL
  for (int y = 0; y < Out; ++y) {
    if (y == rows) break;
    Vector result[Out];
    transform(halfway[y], result);
    write(y, result);
  }
}

/// The transforms of less than a vector are padded to a whole one. `watch(y, row)` sees each row of them.
template <int Size, class Vector, class Read, class Watch>
FERRULE_INLINE void spread_channels(const WinogradInput& input, Read read, Watch watch) {
  constexpr int kCount = kVectorBytes / sizeof(Vector{}[0]);
  const Target out = input.out;
  const auto spread_vector = [&](int64_t channel, auto lanes) {
    std::byte* place = out.data + channel * (kVectorBytes / kCount);
    transform_square<Vector, Size, Size>(
        spread, Size, [&](int i) { return input.pixels[i] ? read(input.pixels[i], channel, lanes) : Vector{}; },
        [&](int y, const Vector(&row)[Size]) {
          watch(y, row);
          FERRULE_UNROLL
          for (int x = 0; x < Size; ++x, place += out.stride) store(place, row[x]);
        });
  };
  if (input.channels >= kCount)
    for_each_overlapping<kCount>(input.channels, [&](int64_t channel) { spread_vector(channel, Whole{}); });
  if (input.channels < kCount) spread_vector(0, Part{static_cast<int>(input.channels)});
}

}  // namespace ferrule::cpu::FERRULE_ISA
