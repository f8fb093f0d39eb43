#include "ferrule/ops/selection.h"

#include <cmath>

#include "support/graphs.h"

namespace ferrule::testing {
namespace {

TEST(TopK, KeepsTiesInOrderAndRanksNanHighest) {
  const Tensor x = floats({6}, {-0.0, 2, NAN, 2, 0, -3});
  EXPECT_TRUE(
      matches(evaluate_op(TopK{}, {x, int64s({1}, {4})}), {floats({4}, {NAN, 2, 2, 0}), int64s({4}, {2, 1, 3, 0})}));
  EXPECT_TRUE(matches(evaluate_op(TopK{.largest = false}, {x, int64s({1}, {3})})[1], int64s({3}, {5, 0, 4})));
}

TEST(TopK, IsExactOnWideIntegers) {
  const int64_t big = int64_t{1} << 60;
  const Tensor x = tensor_of_integers(DataType::UInt64, {2, 2}, {big, -1, big + 1, 5});
  EXPECT_TRUE(matches(evaluate_op(TopK{}, {x, int64s({}, {1})}),
                      {tensor_of_integers(DataType::UInt64, {1, 2}, {big + 1, -1}), int64s({1, 2}, {1, 0})}));
}

TEST(TopK, RefusesMoreThanThereAre) {
  EXPECT_NE(error_of([] {
              evaluate_op(TopK{}, {floats({1}, {0}), int64s({1}, {2})});
            }).find("2 of 1"),
            std::string::npos);
}

TEST(NonZero, FillsTheFrontAndCounts) {
  EXPECT_TRUE(matches(evaluate_op(NonZero{}, {floats({2, 2}, {0, NAN, -1, 0})}),
                      {int64s({4, 2}, {0, 1, 1, 0, 0, 0, 0, 0}), int64s({1}, {2})}));
}

TEST(Unique, OrdersByValueOrByFirstOccurrence) {
  const Tensor rows = floats({4, 2}, {2, 1, 1, 9, 2, 1, 2, 0});
  EXPECT_TRUE(matches(evaluate_op(Unique{}, {rows}), {int64s({4}, {1, 3, 0, 0}), int64s({4}, {2, 0, 2, 1}),
                                                      int64s({4}, {1, 1, 2, 0}), int64s({1}, {3})}));
  EXPECT_TRUE(matches(evaluate_op(Unique{false}, {rows}), {int64s({4}, {0, 1, 3, 0}), int64s({4}, {0, 1, 0, 2}),
                                                           int64s({4}, {2, 1, 1, 0}), int64s({1}, {3})}));
}

}  // namespace
}  // namespace ferrule::testing
