#include "ferrule/ops/reshaping.h"

#include "ferrule/ops/movement.h"
#include "ops/compose.h"
#include "ops/outcomes.h"
#include "ops/reduction.h"

namespace ferrule::testing {
namespace {

TEST(Reshape, FillsInAndCopiesSizes) {
  const Tensor x = counting({2, 3, 4});
  EXPECT_TRUE(matches(result_of(Reshape{}, {x, int_list({4, -1})}), counting({4, 6})));
  EXPECT_TRUE(matches(result_of(Reshape{true}, {x, int_list({0, -1, 2})}), counting({2, 6, 2})));
  EXPECT_EQ(result_of(Reshape{true}, {counting({0, 3, 4}), int_list({0, -1})}).shape(), (Shape{0, 12}));
}

TEST(Reshape, RefusesShapesThatDoNotFit) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(refuses(Reshape{}, {x, int_list({4, -1})}, "cannot reshape [2, 3] to [4, -1]"));
  EXPECT_TRUE(refuses(Reshape{}, {x, int_list({0, -1})}, "cannot reshape"));
  EXPECT_TRUE(refuses(Reshape{}, {x, int_list({-1, -1})}, "one -1"));
  EXPECT_TRUE(refuses(Reshape{true}, {x, int_list({2, 3, 0})}, "no size to copy"));
}

TEST(Reshape, CarriesSymbolsThroughShapeArithmetic) {
  Graph graph;
  const Dim batch = Dim::fresh();
  const Dim length = Dim::fresh();
  Value* x = free_input(graph, {batch, length, 768});
  Value* target = graph.add(Concat{}, {sizes_of(graph, x, 0, 2), int_vector(graph, {-1, 64})});
  Value* heads = graph.add(Reshape{}, {x, target});
  EXPECT_EQ(heads->shape, (Dims{batch, length, 12, 64}));
  EXPECT_TRUE(heads->producer->is_size_input(1));
  EXPECT_EQ(reshape(graph, x, {-1, 384})->shape, (Dims{batch * length * 2, 384}));
  Value* count = graph.add(Reduce{ReduceKind::Product, {0}}, {sizes_of(graph, x, 0, 3)});
  EXPECT_EQ(count->sizes, std::vector{batch * length * 768});
  EXPECT_EQ(integers(sizes_of(graph, x, 2, 3)->data), Ints{768});
}

TEST(Reshaping, AddsDropsJoinsAndSplitsAxes) {
  const Tensor x = counting({2, 1, 6});
  EXPECT_TRUE(matches(result_of(Squeeze{{1}}, {x}), counting({2, 6})));
  EXPECT_TRUE(matches(result_of(Unsqueeze{{4, 0}}, {x}), counting({1, 2, 1, 6, 1})));
  EXPECT_TRUE(matches(result_of(Flatten{1, 3}, {x}), counting({2, 6})));
  EXPECT_TRUE(matches(result_of(Flatten{0, 0}, {x}), counting({1, 2, 1, 6})));
  EXPECT_TRUE(matches(result_of(Unflatten{2, {-1, 2}}, {x}), counting({2, 1, 3, 2})));
  EXPECT_TRUE(refuses(Squeeze{{0}}, {x}, "its size is not 1"));
}

TEST(Reshaping, MovesTheAxisOfTheScales) {
  const Tensor x = tensor_of_integers({DataType::Int8, Quantization{{1, 2}, {0, 0}}}, {2}, {3, 3});
  EXPECT_EQ(result_of(Unsqueeze{{0}}, {x}).type().quantization()->axis, 1);
  EXPECT_TRUE(gives(Unsqueeze{{0}}, {x}, {1, 2}, {3, 6}));
}

TEST(ShapeOf, IsAConstantWhereTheShapeIsKnown) {
  Graph graph;
  EXPECT_TRUE(matches(graph.add(ShapeOf{}, {free_input(graph, {2, 3})})->data, int_list({2, 3})));
  EXPECT_TRUE(matches(graph.add(ShapeOf{}, {free_input(graph, {})})->data, int_list({})));
}

TEST(Range, CountsUpAndDown) {
  EXPECT_TRUE(gives(Range{}, {int64s({}, {10}), int64s({}, {3}), int64s({}, {-3})}, {3}, {10, 7, 4}));
  EXPECT_TRUE(gives(Range{}, {int64s({}, {5}), int64s({}, {3}), int64s({}, {1})}, {0}, {}));
  EXPECT_TRUE(gives(Range{}, {floats({}, {1}), floats({}, {2.25}), floats({}, {0.5})}, {3}, {1, 1.5, 2}));
  EXPECT_TRUE(refuses(Range{}, {floats({}, {1}), floats({}, {2}), floats({}, {0})}, "the step is 0"));
  EXPECT_TRUE(refuses(Range{}, {floats({}, {0}), floats({}, {1e30}), floats({}, {1})}, "too long"));
}

}  // namespace
}  // namespace ferrule::testing
