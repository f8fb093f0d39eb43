#include "backends/cpu/large_biases.h"

#include "ops/product.h"
#include "support/graphs.h"

namespace ferrule::testing {
namespace {

TEST(CpuLargeBiases, ShrinkWithTheSameResultForEverySum) {
  Random random(0);
  const ElementType output(DataType::UInt8, 1, 100);
  constexpr int64_t kLargestSum = 3000;
  for (int trial = 0; trial < 200; ++trial) {
    const int64_t bias = (INT32_MAX - random_int(random, 0, 1 << 20)) * (trial % 2 == 0 ? 1 : -1);
    // Most have their step among the sums, and some lie beyond the output's range.
    const double result = static_cast<double>(random_int(random, 0, 200)) + (trial % 5 == 0 ? 0.1 : 0.5);
    const cpu::ChannelScaling given{
        bias, static_cast<float>(result / static_cast<double>(std::abs(bias) + random_int(random, -2000, 2000)))};
    const cpu::ChannelScaling other = cpu::with_smaller_bias(given, kLargestSum, output);
    ASSERT_LT(std::abs(other.bias), cpu::kLargeBias) << trial;
    for (int64_t sum = -kLargestSum; sum <= kLargestSum; ++sum) {
      ASSERT_EQ(requantize(sum + other.bias, other.multiplier, 100, {0, 255}),
                requantize(sum + bias, given.multiplier, 100, {0, 255}))
          << trial << ", " << sum;
    }
  }
}

TEST(CpuLargeBiases, StayWhereTheSumsMatter) {
  EXPECT_EQ(cpu::with_smaller_bias({INT32_MAX, 5e-8F}, 50'000'000, ElementType(DataType::Int8, 1, 0)).bias, INT32_MAX);
}

}  // namespace
}  // namespace ferrule::testing
