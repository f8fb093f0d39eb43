#pragma once

#include <vector>

#include "base/core_traits.h"

namespace ferrule {

struct Cores {
  /// The processors that the process may run on.
  std::vector<int> allowed;
  /// The same without the little ones of a big.LITTLE part.
  std::vector<int> preferred;
  /// Whether any were left out as little.
  bool mixed = false;
  /// How many threads can work at once: the preferred processors, up to any quota.
  int count = 1;
};

/// Of this process, found once.
const Cores& usable_cores();
/// Keeps the calling thread on these processors, if the system lets it.
void run_on(const std::vector<int>& processors);

CoreTraits traits_of(int processor);
/// Of the cores that this process prefers, found once. On a part with several kinds, those of the biggest.
const CoreTraits& core_traits();

/// What an Arm processor has beyond its baseline, which only the system can tell. All are false on any other.
struct ArmFeatures {
  bool neon = false;
  /// With float16 arithmetic and the rest of Armv8.2, which those kernels are built for.
  bool dot_product = false;
  bool int8_matrices = false;
  bool bfloat16 = false;
};
ArmFeatures arm_features();

}  // namespace ferrule
