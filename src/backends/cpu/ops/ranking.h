#pragma once

#include <span>

#include "backends/cpu/kernels/kernels.h"

namespace ferrule::cpu {

/// Puts the elements of a line in order, in scratch memory. Of equal ones, the earlier comes first.
class Ranker {
 public:
  /// For lines of `length` elements, which is at most INT32_MAX.
  static int64_t scratch_bytes(int64_t length) { return 4 * array_bytes(length); }
  Ranker(const AxisKernels& kernels, Ranking ranking, int64_t length, std::byte* scratch);

  /// The positions of the first `k` elements, and perhaps of some that follow. `stride` is in bytes.
  std::span<const int32_t> best(const std::byte* x, int64_t stride, int64_t k);
  /// The positions of the floats that come no later than `bound`, which is not NaN.
  std::span<const int32_t> down_to(const float* x, float bound);

 private:
  static int64_t array_bytes(int64_t length) { return (length + 2 * kWidestLanes) / kWidestLanes * kWidestLanes * 4; }

  /// A key that at least `k` elements reach, and not many more.
  int32_t threshold(int64_t k);
  std::span<const int32_t> sorted_from(int32_t lowest);

  const AxisKernels& kernels_;
  Ranking ranking_;
  int64_t length_;
  int32_t* keys_;
  int32_t* positions_;
  int32_t* spare_;
  std::byte* dense_;
};

}  // namespace ferrule::cpu
