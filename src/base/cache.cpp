#include "base/cache.h"

#include <algorithm>

#include "base/system/processors.h"

namespace ferrule {

// Below this range blocks get too small to hide their overheads, and above it they gain nothing more.
int64_t core_cache_bytes() { return std::clamp<int64_t>(core_traits().level2_bytes, 128 << 10, 2 << 20); }

}  // namespace ferrule
