#include "base/cache.h"

#include <unistd.h>

#include <algorithm>

#include "base/made_once.h"

namespace ferrule {

int64_t core_cache_bytes() {
#if defined(_SC_LEVEL2_CACHE_SIZE)
  const int64_t reported = made_once([] { return sysconf(_SC_LEVEL2_CACHE_SIZE); });
  if (reported > 0) return std::clamp<int64_t>(reported, 256 << 10, 2 << 20);
#endif
  return 512 << 10;
}

}  // namespace ferrule
