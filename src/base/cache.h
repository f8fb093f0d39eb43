#pragma once

#include <cstdint>

namespace ferrule {

/// The size that blocking aims at: one core's share of the second-level cache.
int64_t core_cache_bytes();

/// A distance between rows of that size which spreads them over the cache's sets. At a multiple of a large power of
/// two, the few dozen pixels of a window would share a set or two, and evict each other.
constexpr int64_t skewed_stride(int64_t row_bytes) { return row_bytes % 512 == 0 ? row_bytes + 64 : row_bytes; }

}  // namespace ferrule
