#include "backends/cpu/large_biases.h"

#include <cmath>

#include "ops/product.h"

namespace ferrule::cpu {
namespace {

/// The first number in (low, high] at which a monotonic function leaves the value that it has at `low`.
template <class Function>
int64_t find_step(int64_t low, int64_t high, Function function) {
  for (const int64_t before = function(low); high - low > 1;) {
    const int64_t middle = low + (high - low) / 2;
    (function(middle) == before ? low : high) = middle;
  }
  return high;
}

}  // namespace

ChannelScaling with_smaller_bias(ChannelScaling given, int64_t largest_sum, const ElementType& output) {
  if (std::abs(static_cast<double>(given.bias)) > 0x1p62 || largest_sum >= kLargeBias / 8 ||
      !std::isfinite(given.multiplier))
    return given;
  const auto results_of = [&](ChannelScaling scaling) {
    return [&output, scaling](int64_t sum) {
      return requantize(sum + scaling.bias, scaling.multiplier, zero_point_of(output), range_of(output.data_type()));
    };
  };
  const auto wanted = results_of(given);
  const int64_t low = wanted(-largest_sum);
  const int64_t high = wanted(largest_sum);
  if (std::abs(high - low) > 1) return given;

  // The bias stands for the one result, or for the step between the two.
  const double middle = static_cast<double>(low + high) / 2 - zero_point_of(output);
  const double sign = std::copysign(1.0, given.multiplier);
  if (middle == 0) return {0, 0};
  constexpr int64_t kBias = kLargeBias * 3 / 4;
  ChannelScaling other{middle * sign < 0 ? -kBias : kBias, static_cast<float>(sign * std::abs(middle) / kBias)};
  if (low != high) {
    constexpr int64_t kRounding = 1024;
    other.bias += find_step(-kRounding, kRounding, results_of(other)) - find_step(-largest_sum, largest_sum, wanted);
  }

  // Both are monotonic, so they are the same if they have the same ends and the same step.
  const auto got = results_of(other);
  const bool is_same =
      got(-largest_sum) == low && got(largest_sum) == high &&
      (low == high || find_step(-largest_sum, largest_sum, got) == find_step(-largest_sum, largest_sum, wanted));
  return is_same ? other : given;
}

}  // namespace ferrule::cpu
