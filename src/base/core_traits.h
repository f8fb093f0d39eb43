#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace ferrule {

/// An in-order core, such as the Cortex-A53, needs kernels that are scheduled for it.
enum class CoreKind : uint8_t { OutOfOrder, InOrder };

/// What kernels and blocking are chosen by.
struct CoreTraits {
  CoreKind kind = CoreKind::OutOfOrder;
  /// The first-level data cache, and one core's share of the second level.
  int64_t level1_bytes = 32 << 10;
  int64_t level2_bytes = 512 << 10;
};

/// Of the cores that this process prefers, found once.
const CoreTraits& core_traits();
/// Of the last of `processors`, which is the biggest on a part with several kinds, read from the /sys below `root`.
CoreTraits find_core_traits(std::span<const int> processors, const std::string& root);

}  // namespace ferrule
