#pragma once

#include "tensor/types.h"

namespace ferrule::cpu {

/// What turns a channel's integer sums into results, as docs/quantization.md defines.
struct ChannelScaling {
  int64_t bias;
  float multiplier;
};

/// Every fast path takes biases below this.
inline constexpr int64_t kLargeBias = 1 << 30;

/// A scaling that gives the same result for every sum up to a magnitude of `largest_sum`, and whose bias is not large.
/// If none is found, `given` itself.
///
/// A quantiser gives a channel whose weights are all but zero a tiny scale, and so a bias near the end of int32. The
/// sums hardly move such a channel: its results are one number, or two with a step between them.
ChannelScaling with_smaller_bias(ChannelScaling given, int64_t largest_sum, const ElementType& output);

}  // namespace ferrule::cpu
