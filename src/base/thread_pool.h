#pragma once

#include <cstdint>

#include "base/function_ref.h"

namespace ferrule {

inline constexpr int kMaxThreads = 256;

/// How many threads a user's `threads` option stands for: 0 is one for each core.
int thread_count(int option);

/// Calls `work(item, thread)` for each item in [0, count), on the caller and on up to `threads - 1` workers of the
/// process's one pool. `thread` is below `threads`, and no two calls have the same one at once, so it can index
/// scratch.
///
/// Each thread starts on its own share of the items, in order, so that successive loops over the same data find it in
/// the same core's cache. A thread that runs out takes from the ends of the others' shares. The caller therefore never
/// waits for a worker that is busy or asleep. If `work` throws, the caller gets one of the exceptions.
void parallel_for(int threads, int64_t count, FunctionRef<void(int64_t item, int thread)> work);

}  // namespace ferrule
