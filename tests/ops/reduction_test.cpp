#include "ops/reduction.h"

#include <cmath>
#include "ops/outcomes.h"

namespace ferrule::testing {
namespace {

TEST(Reduce, ReducesAxesThatAreNotNeighbours) {
  const Tensor x = counting({2, 2, 2});
  EXPECT_TRUE(gives(Reduce{ReduceKind::Sum, {2, 0}}, {x}, {1, 2, 1}, {14, 22}));
  EXPECT_TRUE(gives(Reduce{ReduceKind::Mean, {2, 0}}, {x}, {1, 2, 1}, {3.5, 5.5}));
  EXPECT_TRUE(gives(Reduce{ReduceKind::Product, {2, 0}}, {x}, {1, 2, 1}, {60, 672}));
  EXPECT_TRUE(gives(Reduce{ReduceKind::Min, {2, 0}}, {x}, {1, 2, 1}, {1, 3}));
  EXPECT_TRUE(matches(result_of(Reduce{ReduceKind::Max, {}}, {x}), x));
}

TEST(Reduce, GivesTheIdentityForNoElements) {
  EXPECT_TRUE(gives(Reduce{ReduceKind::Product, {0}}, {counting({0})}, {1}, {1}));
  EXPECT_TRUE(gives(Reduce{ReduceKind::Min, {0}}, {counting({0})}, {1}, {HUGE_VAL}));
  EXPECT_TRUE(gives(Reduce{ReduceKind::LogSumExp, {0}}, {counting({0})}, {1}, {-HUGE_VAL}));
  EXPECT_TRUE(gives(Reduce{ReduceKind::Min, {0}}, {Tensor(DataType::Bool, {0})}, {1}, {1}));
}

TEST(Reduce, LosesNothingOnLargeNumbers) {
  EXPECT_TRUE(gives(Reduce{ReduceKind::LogSumExp, {0}}, {float_list({1000, 1000})}, {1}, {1000.693147}, 1e-7));
  EXPECT_EQ(integers(result_of(Reduce{ReduceKind::Sum, {0}}, {int_list({INT64_MAX - 2, 1})})), Ints{INT64_MAX - 1});
  EXPECT_EQ(integers(result_of(Reduce{ReduceKind::Max, {0}}, {tensor_of_integers(DataType::UInt64, {2}, {5, -1})})),
            Ints{-1});
}

TEST(ArgReduce, BreaksTiesEitherWay) {
  const Tensor x = floats({2, 3}, {2, 1, 2, 0, 0, 5});
  EXPECT_TRUE(gives(ArgReduce{1}, {x}, {2, 1}, {0, 2}));
  EXPECT_TRUE(gives(ArgReduce{1, true, true}, {x}, {2, 1}, {2, 2}));
  EXPECT_TRUE(gives(ArgReduce{0, false}, {x}, {1, 3}, {1, 1, 0}));
  EXPECT_TRUE(refuses(ArgReduce{1}, {counting({2, 0})}, "no element to choose"));
}

TEST(CumSum, RunsEitherWayWithOrWithoutTheElement) {
  const Tensor x = counting({3, 2});
  EXPECT_TRUE(gives(CumSum{}, {x}, {3, 2}, {1, 2, 4, 6, 9, 12}));
  EXPECT_TRUE(gives(CumSum{0, true, true}, {x}, {3, 2}, {8, 10, 5, 6, 0, 0}));
  EXPECT_TRUE(gives(CumSum{0, true}, {int_list({-1, -2, 4})}, {3}, {0, -1, -3}));
}

}  // namespace
}  // namespace ferrule::testing
