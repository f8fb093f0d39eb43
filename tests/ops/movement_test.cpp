#include "ferrule/ops/movement.h"

#include "ops/compose.h"
#include "ops/outcomes.h"

namespace ferrule::testing {
namespace {

TEST(Transpose, ReordersAxes) {
  EXPECT_TRUE(gives(Transpose{{1, 0}}, {counting({2, 3})}, {3, 2}, {1, 4, 2, 5, 3, 6}));
  EXPECT_TRUE(refuses(Transpose{{1, 1}}, {counting({2, 3})}, "not an order"));
}

TEST(Slice, ClampsItsBoundsAsPythonDoes) {
  const auto take = [](int64_t start, int64_t end, int64_t step) {
    return integers(result_of(Slice{{0}, {step}}, {counting({5}), int_list({start}), int_list({end})}));
  };
  EXPECT_EQ(take(1, -1, 1), (Ints{2, 3, 4}));
  EXPECT_EQ(take(INT64_MIN, INT64_MAX, 2), (Ints{1, 3, 5}));
  EXPECT_EQ(take(INT64_MAX, INT64_MIN, -3), (Ints{5, 2}));
  EXPECT_EQ(take(-1, INT64_MIN, INT64_MIN), Ints{5});
  EXPECT_EQ(take(0, 5, INT64_MAX), Ints{1});
  EXPECT_EQ(take(3, 2, 1), Ints{});
  EXPECT_TRUE(refuses([&] { take(0, 1, 0); }, "include 0"));
}

TEST(Slice, KeepsASymbolOnlyForTheWholeAxis) {
  Graph graph;
  const Dim size = Dim::fresh();
  Value* x = free_input(graph, {size});
  EXPECT_EQ(slice(graph, x, 0, 0, INT64_MAX)->shape[0], size);
  EXPECT_EQ(slice(graph, x, 0, -1, INT64_MIN, -1)->shape[0], size);
  const Dim front = slice(graph, x, 0, 0, 3)->shape[0];
  EXPECT_FALSE(front.known());
  EXPECT_NE(front, size);
  EXPECT_EQ(front, slice(graph, x, 0, 0, 3)->shape[0]);
}

TEST(Expand, BroadcastsBothWays) {
  EXPECT_TRUE(gives(Expand{}, {counting({2, 1}), int_list({1, 1, 2})}, {1, 2, 2}, {1, 1, 2, 2}));
  EXPECT_TRUE(refuses(Expand{}, {counting({1}), int_list({-2})}, "negative"));
}

TEST(Tile, RepeatsAlongEveryAxis) {
  EXPECT_TRUE(gives(Tile{}, {counting({2, 1}), int_list({2, 2})}, {4, 2}, {1, 1, 2, 2, 1, 1, 2, 2}));
  EXPECT_TRUE(gives(Tile{}, {counting({2}), int_list({0})}, {0}, {}));
}

TEST(Concat, JoinsAndRequantises) {
  EXPECT_TRUE(gives(Concat{1}, {counting({2, 1}), counting({2, 0}), counting({2, 2})}, {2, 3}, {1, 1, 2, 2, 3, 4}));
  const Tensor coarse = tensor_of_integers({DataType::Int8, 2, 0}, {1}, {7});
  const Tensor fine = tensor_of_integers({DataType::Int8, 1, 1}, {2}, {6, 8});
  EXPECT_EQ(integers(result_of(Concat{}, {coarse, fine})), (Ints{7, 2, 4}));
  EXPECT_TRUE(refuses(Concat{}, {counting({2, 1}), counting({2, 2})}, "cannot join shapes [2, 1] and [2, 2]"));
}

TEST(Pad, FillsBordersWiderThanTheInput) {
  const auto pad = [](PadMode mode, int64_t before, int64_t after) {
    return integers(result_of(Pad{{0}, mode}, {counting({3}), int_list({before, after})}));
  };
  EXPECT_EQ(pad(PadMode::Constant, 4, 1), (Ints{0, 0, 0, 0, 1, 2, 3, 0}));
  EXPECT_EQ(pad(PadMode::Edge, 4, 1), (Ints{1, 1, 1, 1, 1, 2, 3, 3}));
  EXPECT_EQ(pad(PadMode::Reflect, 4, 1), (Ints{1, 2, 3, 2, 1, 2, 3, 2}));
  EXPECT_EQ(pad(PadMode::Symmetric, 4, 1), (Ints{3, 3, 2, 1, 1, 2, 3, 3}));
  EXPECT_EQ(pad(PadMode::Wrap, 4, 1), (Ints{3, 1, 2, 3, 1, 2, 3, 1}));
  EXPECT_EQ(pad(PadMode::Wrap, -1, 2), (Ints{2, 3, 2, 3}));
  EXPECT_EQ(pad(PadMode::Constant, -4, 2), Ints{0});
  EXPECT_TRUE(refuses([&] { pad(PadMode::Constant, -2, -2); }, "crop more"));
  EXPECT_TRUE(refuses([&] { pad(PadMode::Edge, -3, 1); }, "no elements to pad with"));
}

TEST(Pad, FillsCornersAndUsesTheZeroPoint) {
  EXPECT_TRUE(gives(Pad{{1, 0}, PadMode::Reflect}, {counting({2, 2}), int_list({1, 0, 0, 1})}, {3, 3},
                    {2, 1, 2, 4, 3, 4, 2, 1, 2}));
  const Tensor x = tensor_of_integers({DataType::UInt8, 0.5, 100}, {1}, {7});
  EXPECT_EQ(integers(result_of(Pad{{0}}, {x, int_list({1, 0})})), (Ints{100, 7}));
  EXPECT_EQ(integers(result_of(Pad{{0}}, {x, int_list({1, 0}), floats({}, {2})})), (Ints{104, 7}));
}

}  // namespace
}  // namespace ferrule::testing
