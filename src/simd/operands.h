#pragma once

#include <cstddef>
#include <cstdint>

// Vector code is built once for each instruction set, and the code that calls it once, for the baseline processor. Only
// plain data crosses between them: an inline function could be linked from a copy that this processor cannot run.
// Strides are in bytes. No kernel touches memory outside its operands.
namespace ferrule::simd {

enum class Number : uint8_t { Float, Int8, UInt8, Int16, UInt16, Int32, Float16, BFloat16, Int64, Float64 };

/// In bytes. It is always inlined, so no instruction set's copy is ever linked.
[[gnu::always_inline]] constexpr int64_t size_of(Number number) {
  if (number == Number::Int8 || number == Number::UInt8) return 1;
  if (number == Number::Int64 || number == Number::Float64) return 8;
  return number == Number::Float || number == Number::Int32 ? 4 : 2;
}

/// Rows to read, and rows to write.
struct Source {
  const std::byte* data;
  int64_t stride;
};

struct Target {
  std::byte* data;
  int64_t stride;
};

/// How accumulators become results. Floats are clamped. Integer sums are stored as they are if `number` is Int32, and
/// else requantised, as `round_even(clamp(float(sum) * multiplier)) + zero_point`.
struct OutputStage {
  Number number;
  float lowest;
  float highest;
  int32_t zero_point;
  /// A promise that saves NEON some work: the results are int8, all its range is allowed, and the zero point is even.
  bool is_plain_int8 = false;
};

/// The bits of the float 1.5 * 2^23, whose last place is worth 1. An integer of less than 22 bits that is added to them
/// gives the bits of that much more.
inline constexpr int32_t kUnitFloatBits = 0x4B400000;

/// Whether sums up to this magnitude can be requantised through those bits: see simd/neon_requantize.h.
[[gnu::always_inline]] constexpr bool is_small_sum(int64_t largest, float multiplier) {
  return largest < 1 << 22 && static_cast<float>(largest) * (multiplier < 0 ? -multiplier : multiplier) < 32000;
}

inline constexpr OutputStage kPlainFloats{Number::Float, -__builtin_inff(), __builtin_inff(), 0};

}  // namespace ferrule::simd
