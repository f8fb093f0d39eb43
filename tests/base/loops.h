#pragma once

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "base/thread_pool.h"

namespace ferrule::testing {

/// Whether each item ran once, and no two calls at once had the same thread index.
inline bool shares_out(int threads, int64_t count) {
  std::vector<std::atomic<int>> visits(count);
  std::vector<std::atomic<int>> inside(threads);
  std::atomic<bool> sound = true;
  parallel_for(threads, count, [&](int64_t item, int thread) {
    if (++inside.at(thread) != 1) sound = false;
    ++visits.at(item);
    --inside[thread];
  });
  return sound && std::all_of(visits.begin(), visits.end(), [](const auto& times) { return times == 1; });
}

/// Returns only if a worker takes part, since each of two items waits for the other.
inline void meet_a_worker(FunctionRef<void(int thread)> then) {
  std::atomic<int> arrived = 0;
  parallel_for(2, 2, [&](int64_t /*item*/, int thread) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
    then(thread);
  });
}

}  // namespace ferrule::testing
