#pragma once

#include <cstdint>

namespace ferrule {

/// The second-level cache of one core, or a modest guess where the system does not say.
int64_t core_cache_bytes();

}  // namespace ferrule
