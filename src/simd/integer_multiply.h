#pragma once

#include "simd/vectors.h"

// Each instruction set's ways to add exact products to 32-bit accumulators. `multiply` takes a vector of weights, and
// one group of inputs in every lane. `multiply_lane` takes the group from a lane of a loaded row.
//
// x86's vpmaddubsw is not among them: it saturates. Sums wrap round, as kernels are built with -fwrapv.
namespace ferrule::simd::FERRULE_ISA {

#if defined(__AVX512F__)
using Native = __m512i;
#define FERRULE_X86(name) _mm512_##name
#define FERRULE_VNNI(name) _mm512_##name##_epi32
#elif defined(__AVX2__)
using Native = __m256i;
#define FERRULE_X86(name) _mm256_##name
#define FERRULE_VNNI(name) _mm256_##name##_avx_epi32
#elif defined(__SSE2__)
using Native = __m128i;
#define FERRULE_X86(name) _mm_##name
#endif

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)

struct MultiplyShorts {
  FERRULE_INLINE static void multiply(Int32s& sum, Int32s x, Int32s weights) {
    sum = bits_as<Int32s>(FERRULE_VNNI(dpwssd)(bits_as<Native>(sum), bits_as<Native>(x), bits_as<Native>(weights)));
  }
};

struct MultiplyBytes {
  static constexpr Number kInput = Number::UInt8;
  FERRULE_INLINE static void multiply(Int32s& sum, Int32s x, Int32s weights) {
    sum = bits_as<Int32s>(FERRULE_VNNI(dpbusd)(bits_as<Native>(sum), bits_as<Native>(x), bits_as<Native>(weights)));
  }
};

#elif defined(__aarch64__)

/// A vector of weights holds two rows of four columns.
struct MultiplyShorts {
  FERRULE_INLINE static void multiply_lane(Int32s& sum, Int32s row, int lane, Int32s weights) {
    // These forms reach only the first 16 registers.
    asm("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(row), "i"(2 * lane));
    asm("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(row), "i"(2 * lane + 1));
  }
  FERRULE_INLINE static void multiply(Int32s& sum, Int32s x, Int32s weights) { multiply_lane(sum, x, 0, weights); }
};

#if defined(__ARM_FEATURE_DOTPROD)
struct MultiplyBytes {
  static constexpr Number kInput = Number::Int8;
  FERRULE_INLINE static void multiply_lane(Int32s& sum, Int32s row, int lane, Int32s weights) {
    asm("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(weights), "w"(row), "i"(lane));
  }
  FERRULE_INLINE static void multiply(Int32s& sum, Int32s x, Int32s weights) { multiply_lane(sum, x, 0, weights); }
};
#endif

#elif defined(__ARM_NEON)

/// As above, but a row is half a vector.
struct MultiplyShorts {
  FERRULE_INLINE static void multiply_lane(Int32s& sum, int32x2_t row, int lane, Int32s weights) {
    // These forms reach only the first 8 half registers.
    asm("vmlal.s16 %q0, %e1, %P2[%c3]" : "+w"(sum) : "w"(weights), "x"(row), "i"(2 * lane));
    asm("vmlal.s16 %q0, %f1, %P2[%c3]" : "+w"(sum) : "w"(weights), "x"(row), "i"(2 * lane + 1));
  }
};

#else

struct MultiplyShorts {
  FERRULE_INLINE static void multiply(Int32s& sum, Int32s x, Int32s weights) {
#if defined(__SSE2__)
    sum += bits_as<Int32s>(FERRULE_X86(madd_epi16)(bits_as<Native>(x), bits_as<Native>(weights)));
#else
    const auto low = [](Int32s pairs) { return bits_as<UInt32s>(pairs << 16 >> 16); };
    const auto high = [](Int32s pairs) { return bits_as<UInt32s>(pairs >> 16); };
    sum = bits_as<Int32s>(bits_as<UInt32s>(sum) + low(x) * low(weights) + high(x) * high(weights));
#endif
  }
};

#endif

}  // namespace ferrule::simd::FERRULE_ISA
