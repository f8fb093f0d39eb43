#pragma once

#include <algorithm>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "base/thread_pool.h"

// Sharing work and scratch memory among threads.
namespace ferrule::work {

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
  /// One of `parts` that are as equal as can be.
  Range part(int64_t index, int64_t parts) const {
    return parts == 1 ? *this : Range{begin + size() * index / parts, begin + size() * (index + 1) / parts};
  }
};

/// How many of `threads` repay their start on work that takes about this many cycles.
inline int useful_threads(int threads, double cycles) {
  // Handing work to a spinning thread and waiting for it takes a few cache misses, about a tenth of this.
  constexpr double kCyclesPerThread = 8000;
  return static_cast<int>(std::clamp<double>(cycles / kCyclesPerThread, 1, threads));
}

/// Calls `work(range, thread)` on ranges that cover [0, count).
template <class Work>
void for_each_range(int threads, int64_t count, Work work) {
  if (threads == 1) return work(Range{0, count}, 0);
  // More parts than threads, so that one that is held up can be relieved.
  const int64_t parts = std::min<int64_t>(count, int64_t{4} * threads);
  parallel_for(threads, parts, [&](int64_t part, int thread) { work(Range{0, count}.part(part, parts), thread); });
}

/// Lays out aligned regions of scratch memory.
class Regions {
 public:
  /// Returns the new region's offset.
  int64_t add(int64_t bytes) {
    const int64_t offset = size_;
    size_ = checked_add(size_, round_up(bytes, kAlignment));
    return offset;
  }
  int64_t size() const { return size_; }

 private:
  int64_t size_ = 0;
};

inline const std::byte* bytes_of(const void* memory) { return static_cast<const std::byte*>(memory); }
inline std::byte* bytes_of(void* memory) { return static_cast<std::byte*>(memory); }
inline const float* floats_at(const void* memory) { return static_cast<const float*>(memory); }
inline float* floats_at(void* memory) { return static_cast<float*>(memory); }

}  // namespace ferrule::work
