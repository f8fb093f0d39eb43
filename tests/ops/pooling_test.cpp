#include "ops/pooling.h"

#include "ops/outcomes.h"

namespace ferrule::testing {
namespace {

TEST(Pool, NeverLetsPaddingWinAMaximum) {
  const Pool pool{PoolKind::Max, {2}, {.pads_begin = {1}, .pads_end = {1}}};
  EXPECT_TRUE(gives(pool, {floats({1, 2, 2}, {-1, -4, -2, -3})}, {1, 3, 2}, {-1, -4, -1, -3, -2, -3}));
}

TEST(Pool, SkipsTheGapsOfADilatedWindow) {
  const Pool pool{PoolKind::Average, {2, 2}, {.dilations = {2, 1}}};
  EXPECT_TRUE(gives(pool, {floats({1, 3, 2, 1}, {1, 2, 90, 90, 4, 5})}, {1, 1, 1, 1}, {3}));
}

TEST(Pool, CountsPaddingButNotOverhang) {
  Pool pool{PoolKind::Average, {3}, {.strides = {2}, .pads_begin = {1}, .pads_end = {1}, .ceil = true}};
  const Tensor x = floats({1, 4, 1}, {3, 6, 9, 12});
  EXPECT_TRUE(gives(pool, {x}, {1, 3, 1}, {4.5, 9, 12}));
  pool.count_padding = true;
  EXPECT_TRUE(gives(pool, {x}, {1, 3, 1}, {3, 9, 6}));
}

TEST(Pool, DropsALastWindowThatStartsInThePadding) {
  const Pool pool{PoolKind::Max, {1}, {.strides = {2}, .ceil = true}};
  EXPECT_TRUE(gives(pool, {counting({1, 4, 1})}, {1, 2, 1}, {1, 3}));
}

TEST(Pool, RefusesKernelsThatDoNotFit) {
  EXPECT_TRUE(refuses(Pool{PoolKind::Max, {2, 2}}, {counting({1, 4, 1})}, "does not suit shape [1, 4, 1]"));
  EXPECT_TRUE(refuses(Pool{PoolKind::Max, {0}}, {counting({1, 4, 1})}, "cannot have size 0"));
}

}  // namespace
}  // namespace ferrule::testing
