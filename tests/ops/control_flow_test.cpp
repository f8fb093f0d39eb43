#include "ops/control_flow.h"

#include "ferrule/ops/movement.h"
#include "ops/compose.h"
#include "ops/outcomes.h"

namespace ferrule::testing {
namespace {

Body returning(const Tensor& constant) {
  Body body{std::make_shared<Graph>()};
  body.graph->add_output(body.graph->constant(constant));
  return body;
}

TEST(If, KeepsOnlyTheSizesThatBothBranchesShare) {
  Graph graph;
  Value* condition = free_input(graph, {}, DataType::Bool);
  const auto choose = [&](const Tensor& other) {
    return graph.add(If{returning(counting({2, 3})), returning(other)}, {condition})->shape;
  };
  EXPECT_EQ(choose(counting({2, 4}))[0], 2);
  EXPECT_FALSE(choose(counting({2, 4}))[1].known());
  EXPECT_THROW(choose(counting({2})), NeedsInputs);
  EXPECT_TRUE(refuses([&] { choose(int64s({1, 1}, {1})); }, "float32 in one branch, and int64"));
}

TEST(Loop, GivesSymbolsForWhatTheTripsDecide) {
  const Body body{std::make_shared<Graph>()};
  Graph& inner = *body.graph;
  Value* trip = free_input(inner, {}, DataType::Int64);
  Value* growing = free_input(inner, {Dim::fresh(), 3});
  inner.add_output(scalar(inner, DataType::Bool, 1));
  inner.add_output(inner.add(Concat{}, {growing, growing}));
  inner.add_output(unsqueeze(inner, trip, {0}));

  Graph graph;
  const auto loop = [&](const Dims& initial) {
    return graph.add_node(Loop{body, 1}, {nullptr, scalar(graph, DataType::Bool, 1), free_input(graph, initial)});
  };
  const Node* node = loop({1, 3});
  EXPECT_EQ(text(node->output(0)->shape, node->output(1)->shape), "[?, 3][?, 1]");
  EXPECT_EQ(bodies_of(*node), std::vector{&inner});
  EXPECT_TRUE(refuses([&] { loop({1, 4}); }, "but is given float32[1, 4]"));
}

}  // namespace
}  // namespace ferrule::testing
