#pragma once

#include "backends/cpu/kernels/simd.h"

// Each instruction set's ways to add exact products to 32-bit sums. `multiply` takes a vector of weights, and one group
// of inputs in every lane. `multiply_lane` takes the group from a lane of a loaded row.
//
// x86's vpmaddubsw is not among them: it saturates. Several are assembly, because GCC copies the sums around the
// intrinsics, and reorders the additions until a tile no longer fits its registers.
namespace ferrule::cpu::FERRULE_ISA {

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
#define FERRULE_HAS_BYTE_DOT
#if defined(__AVX512F__)
#define FERRULE_VNNI(name) name " %2, %1, %0"
#else
#define FERRULE_VNNI(name) "%{vex%} " name " %2, %1, %0"
#endif

struct MultiplyShorts {
  static constexpr DotFormat kFormat{Number::Int16, 2};
  static constexpr int kProductsPerCycle = 4 * kLanes;
  FERRULE_INLINE static void multiply(Int32s& sum, Int32s x, Int32s weights) {
    asm(FERRULE_VNNI("vpdpwssd") : "+v"(sum) : "v"(x), "v"(weights));
  }
};

struct MultiplyBytes {
  static constexpr DotFormat kFormat{Number::UInt8, 4};
  static constexpr int kProductsPerCycle = 8 * kLanes;
  FERRULE_INLINE static void multiply(Int32s& sum, Int32s x, Int32s weights) {
    asm(FERRULE_VNNI("vpdpbusd") : "+v"(sum) : "v"(x), "v"(weights));
  }
};

#elif defined(__aarch64__)

/// A vector of weights holds two rows of four columns.
struct MultiplyShorts {
  static constexpr DotFormat kFormat{Number::Int16, 2, true};
  static constexpr int kProductsPerCycle = 2 * kLanes;
  FERRULE_INLINE static void multiply_lane(Int32s& sum, Int32s row, int lane, Int32s weights) {
    // These forms reach only the first 16 registers.
    asm("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(row), "i"(2 * lane));
    asm("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(weights), "x"(row), "i"(2 * lane + 1));
  }
  FERRULE_INLINE static void multiply(Int32s& sum, Int32s x, Int32s weights) { multiply_lane(sum, x, 0, weights); }
};

#if defined(__ARM_FEATURE_DOTPROD)
#define FERRULE_HAS_BYTE_DOT
struct MultiplyBytes {
  static constexpr DotFormat kFormat{Number::Int8, 4};
  static constexpr int kProductsPerCycle = 8 * kLanes;
  FERRULE_INLINE static void multiply_lane(Int32s& sum, Int32s row, int lane, Int32s weights) {
    asm("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(weights), "w"(row), "i"(lane));
  }
  FERRULE_INLINE static void multiply(Int32s& sum, Int32s x, Int32s weights) { multiply_lane(sum, x, 0, weights); }
};
#endif

#else

struct MultiplyShorts {
  static constexpr DotFormat kFormat{Number::Int16, 2};
  static constexpr int kProductsPerCycle = 2 * kLanes;
  FERRULE_INLINE static void multiply(Int32s& sum, Int32s x, Int32s weights) {
#if defined(__AVX2__)
    Int32s pairs;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(pairs) : "v"(x), "v"(weights));
#elif defined(__SSE2__)
    asm("pmaddwd %2, %1\n\tpaddd %1, %0" : "+x"(sum), "+x"(x) : "x"(weights));
#else
    const auto low = [](Int32s pairs) { return bits_as<UInt32s>(pairs << 16 >> 16); };
    const auto high = [](Int32s pairs) { return bits_as<UInt32s>(pairs >> 16); };
    sum = bits_as<Int32s>(bits_as<UInt32s>(sum) + low(x) * low(weights) + high(x) * high(weights));
#endif
  }
};

#endif

}  // namespace ferrule::cpu::FERRULE_ISA
