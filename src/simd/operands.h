#pragma once

#include <cstddef>
#include <cstdint>

// Vector code is built once for each instruction set, and the code that calls it once, for the baseline processor. Only
// plain data crosses between them: an inline function could be linked from a copy that this processor cannot run.
// Strides are in bytes. No kernel touches memory outside its operands.
namespace ferrule::simd {

enum class Number : uint8_t { Float, Int8, UInt8, Int16, UInt16, Int32, Float16, BFloat16 };

/// In bytes. It is always inlined, so no instruction set's copy is ever linked.
[[gnu::always_inline]] constexpr int64_t size_of(Number number) {
  if (number == Number::Int8 || number == Number::UInt8) return 1;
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
};

inline constexpr OutputStage kPlainFloats{Number::Float, -__builtin_inff(), __builtin_inff(), 0};

}  // namespace ferrule::simd
