#include "ferrule/ops/normalization.h"

#include <cmath>
#include "ops/outcomes.h"

namespace ferrule::testing {
namespace {

TEST(Softmax, WorksAlongAnyAxisAndAtAnyMagnitude) {
  const Tensor x = floats({2, 2}, {0, 5000, std::log(3), -HUGE_VAL});
  EXPECT_TRUE(gives(Softmax{0}, {x}, {2, 2}, {0.25, 1, 0.75, 0}, 1e-7));
  EXPECT_TRUE(gives(Softmax{.beta = 2}, {x}, {2, 2}, {0.1, 1, 0.9, 0}, 1e-7));
  EXPECT_TRUE(gives(Softmax{.log = true}, {float_list({0, 5000})}, {2}, {-5000, 0}));
}

TEST(Normalize, CentersScalesAndShifts) {
  const Tensor x = floats({2, 2}, {1e6, 2, 1e6 + 2, 8});
  EXPECT_TRUE(gives(Normalize{{0}}, {x, float_list({2, 3}), floats({2, 1}, {0, 10})}, {2, 2}, {-2, -3, 12, 13}));
  EXPECT_TRUE(gives(Normalize{{0}, 3}, {float_list({1, 3})}, {2}, {-0.5, 0.5}));
  EXPECT_TRUE(gives(Normalize{.axes = {0}, .center = false}, {float_list({1, 7})}, {2}, {0.2, 1.4}, 1e-7));
  EXPECT_TRUE(refuses(Normalize{{0}}, {x, counting({3})}, "a scale of shape [3]"));
}

}  // namespace
}  // namespace ferrule::testing
