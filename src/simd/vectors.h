#pragma once

#include "simd/operands.h"

#if defined(__AVX2__)
// GCC 12 warns of the registers that its own intrinsics leave undefined.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

#define FERRULE_INLINE [[gnu::always_inline]] inline
/// The same for a lambda, after its parameters.
#define FERRULE_INLINED __attribute__((always_inline))
/// For a loop over an array of vectors, which is kept in registers only if every index is a constant.
#define FERRULE_UNROLL _Pragma("GCC unroll 32")

// The widest vectors of the instruction set being built, with the compiler's own operators. Only what those cannot
// express is spelled out for each instruction set.
namespace ferrule::simd::FERRULE_ISA {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

constexpr int kLanes = kVectorBytes / 4;
constexpr float kInfinity = __builtin_inff();

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Int32s = int32_t __attribute__((vector_size(kVectorBytes)));
using UInt32s = uint32_t __attribute__((vector_size(kVectorBytes)));
using Int16s = int16_t __attribute__((vector_size(kVectorBytes)));
using UInt16s = uint16_t __attribute__((vector_size(kVectorBytes)));
using Int8s = int8_t __attribute__((vector_size(kVectorBytes)));
using UInt8s = uint8_t __attribute__((vector_size(kVectorBytes)));

FERRULE_INLINE constexpr int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

template <class To, class From>
FERRULE_INLINE To bits_as(From from) {
  return __builtin_bit_cast(To, from);
}

template <class T = Floats>
FERRULE_INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
FERRULE_INLINE void store(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

#if defined(__aarch64__)
/// The first `Bytes` of a register.
template <int Bytes>
FERRULE_INLINE Int32s load_low(const std::byte* from) {
  using UnalignedShort [[gnu::aligned(1), gnu::may_alias]] = uint16_t;
  using UnalignedWord [[gnu::aligned(1), gnu::may_alias]] = uint32_t;
  using UnalignedLong [[gnu::aligned(1), gnu::may_alias]] = uint64_t;
  Int32s x;
  if constexpr (Bytes == 2) asm("ldr %h0, %1" : "=w"(x) : "m"(*reinterpret_cast<const UnalignedShort*>(from)));
  if constexpr (Bytes == 4) asm("ldr %s0, %1" : "=w"(x) : "m"(*reinterpret_cast<const UnalignedWord*>(from)));
  if constexpr (Bytes == 8) asm("ldr %d0, %1" : "=w"(x) : "m"(*reinterpret_cast<const UnalignedLong*>(from)));
  if constexpr (Bytes == 16) x = load<Int32s>(from);
  return x;
}
#endif

FERRULE_INLINE Floats splat(float value) { return value - Floats{}; }
FERRULE_INLINE Int32s splat(int32_t value) { return value - Int32s{}; }

/// Has the value computed by here, and held in a register. The compiler moves nothing across it.
template <class Vector>
FERRULE_INLINE void settle([[maybe_unused]] Vector& value) {
#if defined(__SSE2__)
  asm volatile("" : "+v"(value));
#elif defined(__ARM_NEON)
  asm volatile("" : "+w"(value));
#endif
}

/// Copies fewer than `Limit` bytes without a call.
template <int Limit = kVectorBytes>
FERRULE_INLINE void copy_few(void* to, const void* from, int64_t bytes) {
  int64_t done = 0;
  FERRULE_UNROLL
  for (int piece = Limit / 2; piece > 0; piece /= 2) {
    if ((bytes & piece) == 0) continue;
    __builtin_memcpy(static_cast<char*>(to) + done, static_cast<const char*>(from) + done, piece);
    done += piece;
  }
}

/// Up to a vector of bytes; the rest is zeros.
template <class Vector = Floats>
FERRULE_INLINE Vector load_bytes(const void* from, int64_t bytes) {
#if defined(__AVX512F__)
  return bits_as<Vector>(_mm512_maskz_loadu_epi8(_bzhi_u64(~0ULL, bytes), from));
#else
  if (bytes == kVectorBytes) return load<Vector>(from);
  Vector value{};
  copy_few(&value, from, bytes);
  return value;
#endif
}

template <class Vector>
FERRULE_INLINE void store_bytes(void* to, Vector value, int64_t bytes) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_epi8(to, _bzhi_u64(~0ULL, bytes), bits_as<__m512i>(value));
#else
  if (bytes == kVectorBytes) return store(to, value);
  const Vector in_memory = value;
  copy_few(to, &in_memory, bytes);
#endif
}

/// How many lanes an access covers: a loop's body takes either, so its tail needs no code of its own.
struct Whole {
  static constexpr int count = kLanes;
};
struct Part {
  int count;
};

FERRULE_INLINE Int32s lane_numbers() {
  static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Int32s>(kNumbers);
}

template <class Vector = Floats>
FERRULE_INLINE Vector load(const void* from, Whole /*lanes*/) {
  return load<Vector>(from);
}

template <class Vector = Floats>
FERRULE_INLINE Vector load(const void* from, Part lanes) {
#if defined(__AVX512F__)
  return bits_as<Vector>(_mm512_maskz_loadu_ps(_bzhi_u32(~0U, lanes.count), from));
#elif defined(__AVX2__)
  return bits_as<Vector>(
      _mm256_maskload_ps(static_cast<const float*>(from), bits_as<__m256i>(lane_numbers() < lanes.count)));
#else
  return load_bytes<Vector>(from, int64_t{4} * lanes.count);
#endif
}

template <class Vector>
FERRULE_INLINE void store(void* to, Vector value, Whole /*lanes*/) {
  store(to, value);
}

template <class Vector>
FERRULE_INLINE void store(void* to, Vector value, Part lanes) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, _bzhi_u32(~0U, lanes.count), bits_as<__m512>(value));
#else
  store_bytes(to, value, int64_t{4} * lanes.count);
#endif
}

/// `value` in the lanes that are covered, and `rest` in the others.
FERRULE_INLINE Floats within(Whole /*lanes*/, Floats value, float /*rest*/) { return value; }
FERRULE_INLINE Floats within(Part lanes, Floats value, float rest) {
  return lane_numbers() < lanes.count ? value : splat(rest);
}

/// Calls `visit(index, lanes)` for each vector of `count` elements.
template <class Visit>
FERRULE_INLINE void for_each_vector(int64_t count, Visit visit) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) visit(i, Whole{});
  if (i < count) visit(i, Part{static_cast<int>(count - i)});
}

/// Calls `visit(first)` for runs of `Side` that cover `count`, which is at least that. The last may overlap another.
template <int Side, class Visit>
FERRULE_INLINE void for_each_overlapping(int64_t count, Visit visit) {
  for (int64_t next = 0; next < count; next += Side) visit(least(next, count - Side));
}

#if defined(__ARM_NEON)
/// How many vectors a simple loop takes at once. Small Arm cores run in order, and would wait for each result in turn.
constexpr int kInterleaved = 4;
#else
constexpr int kInterleaved = 1;
#endif

/// Calls `write(index, lanes, compute(index, lanes))` for each vector of `count` elements, but computes `AtOnce` before
/// it writes any. The compiler interleaves those, which it may not do across a store.
template <int AtOnce = kInterleaved, class Compute, class Write>
FERRULE_INLINE void map_vectors(int64_t count, Compute compute, Write write) {
  int64_t first = 0;
  for (; AtOnce > 1 && first + AtOnce * kLanes <= count; first += AtOnce * kLanes) {
    decltype(compute(first, Whole{})) results[AtOnce];
    FERRULE_UNROLL
    for (int v = 0; v < AtOnce; ++v) results[v] = compute(first + v * kLanes, Whole{});
    FERRULE_UNROLL
    for (int v = 0; v < AtOnce; ++v) write(first + v * kLanes, Whole{}, results[v]);
  }
  for_each_vector(count - first,
                  [&](int64_t i, auto lanes) FERRULE_INLINED { write(first + i, lanes, compute(first + i, lanes)); });
}

/// The same into a row of floats.
template <int AtOnce = kInterleaved, class Compute>
FERRULE_INLINE void fill_floats(void* out, int64_t count, Compute compute) {
  map_vectors<AtOnce>(count, compute, [out](int64_t i, auto lanes, Floats x) FERRULE_INLINED {
    store(static_cast<float*>(out) + i, x, lanes);
  });
}

// fma is a * b + c. min and max give NaN where `b` is NaN.
#if defined(__AVX512F__)
FERRULE_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
FERRULE_INLINE Floats min(Floats a, Floats b) { return _mm512_min_ps(a, b); }
FERRULE_INLINE Floats max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
FERRULE_INLINE Floats sqrt(Floats x) { return _mm512_sqrt_ps(x); }
FERRULE_INLINE Int32s round_to_int(Floats x) { return bits_as<Int32s>(_mm512_cvtps_epi32(x)); }
#elif defined(__AVX2__)
FERRULE_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
FERRULE_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
FERRULE_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
FERRULE_INLINE Floats sqrt(Floats x) { return _mm256_sqrt_ps(x); }
FERRULE_INLINE Int32s round_to_int(Floats x) { return bits_as<Int32s>(_mm256_cvtps_epi32(x)); }
#elif defined(__SSE2__)
FERRULE_INLINE Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }
FERRULE_INLINE Floats min(Floats a, Floats b) { return _mm_min_ps(a, b); }
FERRULE_INLINE Floats max(Floats a, Floats b) { return _mm_max_ps(a, b); }
FERRULE_INLINE Floats sqrt(Floats x) { return _mm_sqrt_ps(x); }
FERRULE_INLINE Int32s round_to_int(Floats x) { return bits_as<Int32s>(_mm_cvtps_epi32(x)); }
#elif defined(__aarch64__)
FERRULE_INLINE Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
FERRULE_INLINE Floats min(Floats a, Floats b) { return vminq_f32(a, b); }
FERRULE_INLINE Floats max(Floats a, Floats b) { return vmaxq_f32(a, b); }
FERRULE_INLINE Floats sqrt(Floats x) { return vsqrtq_f32(x); }
FERRULE_INLINE Int32s round_to_int(Floats x) { return vcvtnq_s32_f32(x); }
#else
FERRULE_INLINE Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }
#if defined(__ARM_NEON)
FERRULE_INLINE Floats min(Floats a, Floats b) { return vminq_f32(a, b); }
FERRULE_INLINE Floats max(Floats a, Floats b) { return vmaxq_f32(a, b); }
#else
FERRULE_INLINE Floats min(Floats a, Floats b) { return a < b ? a : b; }
FERRULE_INLINE Floats max(Floats a, Floats b) { return a > b ? a : b; }
#endif
FERRULE_INLINE Floats sqrt(Floats x) {
  for (int i = 0; i < kLanes; ++i) x[i] = __builtin_sqrtf(x[i]);
  return x;
}
/// Up to a magnitude of 2^22, where adding 1.5 * 2^23 leaves no bits for a fraction.
FERRULE_INLINE Int32s round_to_int(Floats x) { return bits_as<Int32s>(x + 0x1.8p23F) - kUnitFloatBits; }
#endif

FERRULE_INLINE void accumulate(Floats& sum, Floats x, Floats weights) {
#if defined(__AVX2__)
  // Written out, because the compiler would let the accumulators wander between registers, and then move them back.
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(weights));
#else
  sum = fma(x, weights, sum);
#endif
}

FERRULE_INLINE Floats to_floats(Int32s x) { return __builtin_convertvector(x, Floats); }
FERRULE_INLINE Floats clamp(Floats x, Floats lowest, Floats highest) { return min(highest, max(lowest, x)); }
FERRULE_INLINE Floats abs(Floats x) { return bits_as<Floats>(bits_as<Int32s>(x) & INT32_MAX); }
/// With the sign flipped where `sign` is negative.
FERRULE_INLINE Floats times_sign(Floats x, Floats sign) {
  return bits_as<Floats>(bits_as<Int32s>(x) ^ (bits_as<Int32s>(sign) & INT32_MIN));
}
// Unlike min and max, these pass a NaN on from either side.
#if defined(__aarch64__)
FERRULE_INLINE Floats min_or_nan(Floats a, Floats b) { return min(a, b); }
FERRULE_INLINE Floats max_or_nan(Floats a, Floats b) { return max(a, b); }
#else
FERRULE_INLINE Floats min_or_nan(Floats a, Floats b) { return a == a ? min(a, b) : a; }  // NOLINT(*-redundant-*)
FERRULE_INLINE Floats max_or_nan(Floats a, Floats b) { return a == a ? max(a, b) : a; }  // NOLINT(*-redundant-*)
#endif

/// Whether a comparison holds in every lane.
template <class Mask>
FERRULE_INLINE bool all_lanes(Mask mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(bits_as<__m512i>(mask)) == 0xFFFF;
#elif defined(__AVX2__)
  return _mm256_movemask_ps(bits_as<__m256>(mask)) == 0xFF;
#else
  using Pair = int64_t __attribute__((vector_size(16)));
  return (bits_as<Pair>(mask)[0] & bits_as<Pair>(mask)[1]) == -1;
#endif
}

template <int... Lanes>
struct LaneList {};
template <int Count, int... Lanes>
constexpr auto lane_list() {
  if constexpr (Count == 0) {
    return LaneList<Lanes...>{};
  } else {
    return lane_list<Count - 1, Count - 1, Lanes...>();
  }
}

/// Lane `i` of the result is lane `Pick::from(i)` of `a` followed by `b`.
template <class Pick>
FERRULE_INLINE Floats shuffle(Floats a, Floats b) {
  return [&]<int... Lanes>(LaneList<Lanes...>) { return __builtin_shufflevector(a, b, Pick::from(Lanes)...); }
  (lane_list<kLanes>());
}

template <int Distance>
struct Partner {
  static constexpr int from(int lane) { return lane ^ Distance; }
};

/// Combines all the lanes.
template <int Distance = kLanes / 2, class Combine>
FERRULE_INLINE float fold_lanes(Floats x, Combine combine) {
  if constexpr (Distance == 0) {
    return x[0];
  } else {
    return fold_lanes<Distance / 2>(combine(x, shuffle<Partner<Distance>>(x, x)), combine);
  }
}

FERRULE_INLINE float sum_lanes(Floats x) {
  return fold_lanes(x, [](Floats a, Floats b) { return a + b; });
}

}  // namespace ferrule::simd::FERRULE_ISA
