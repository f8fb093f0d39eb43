#pragma once

#include <cstdint>
#include <string>

namespace ferrule {

/// Cores that have microkernels of their own. Any core can run those of any other, if it has their instructions.
enum class CoreKind : uint8_t {
  Any,
  /// These run in order, and a load of 128 bits stalls their multipliers.
  CortexA53,
  CortexA55,
  /// Those that multiply bfloat16 faster than float32, which not all that have the instructions do.
  FastBfloat16,
};

/// What kernels and blocking are chosen by.
struct CoreTraits {
  /// Such as "Cortex-A55". Empty if the system does not say.
  std::string name;
  CoreKind kind = CoreKind::Any;
  /// The first-level data cache, and one core's share of the second level.
  int64_t level1_bytes = 32 << 10;
  int64_t level2_bytes = 512 << 10;

  bool operator==(const CoreTraits&) const = default;
};

}  // namespace ferrule
