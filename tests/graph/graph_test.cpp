#include "graph/graph.h"

#include <algorithm>

#include "ferrule/ops/elementwise.h"
#include "graph/evaluate.h"
#include "support/graphs.h"

namespace ferrule::testing {
namespace {

constexpr Unary kNeg{UnaryKind::Neg};
constexpr Binary kAdd{BinaryKind::Add};

class GraphTest : public ::testing::Test {
 protected:
  Graph graph;
  Value* x = graph.add_input("x", {DataType::Float32, {Dim::fresh(), 3}});
};

TEST(Op, ComparesAndPrintsItsFields) {
  const Op op = Unary{UnaryKind::Clamp, 0, 6};
  EXPECT_TRUE(op == Op(Unary{UnaryKind::Clamp, 0, 6}));
  EXPECT_FALSE(op == Op(kRelu));
  EXPECT_FALSE(op == Op(kAdd));
  EXPECT_EQ(op.as<Unary>()->beta, 6);
  EXPECT_EQ(op.as<Binary>(), nullptr);
  EXPECT_EQ(text(op), "Unary{kind=Clamp, alpha=0, beta=6}");
}

TEST_F(GraphTest, AddingANodeInfersItsResult) {
  const Value* less = graph.add(Binary{BinaryKind::Less}, {x, graph.constant(floats({2, 1, 1}, {0, 1}))});
  EXPECT_TRUE(less->type == DataType::Bool);
  EXPECT_TRUE(less->shape == (Dims{2, x->shape[0], 3}));
  EXPECT_FALSE(less->data);
}

TEST_F(GraphTest, RefusedNodeLeavesNoTrace) {
  EXPECT_THROW(graph.add(kAdd, {x, graph.constant(floats({2}, {0, 1}))}), Error);
  EXPECT_THROW(graph.add(kAdd, {x}), Error);
  EXPECT_EQ(graph.node_count(), 0U);
  EXPECT_TRUE(x->uses.empty());
}

TEST_F(GraphTest, OutputCountsAsAReader) {
  Value* middle = graph.add(kNeg, {x});
  const Value* last = graph.add(kRelu, {middle});
  EXPECT_EQ(middle->sole_reader(), last->producer);
  graph.add_output(middle);
  EXPECT_EQ(middle->sole_reader(), nullptr);
}

TEST_F(GraphTest, ReplacingRemovesWhatNothingReads) {
  Value* kept = graph.add(kNeg, {x});
  Value* old = graph.add(kNeg, {graph.add(kNeg, {kept})});
  old->name = "result";
  graph.add_output(old);
  graph.replace(old, kept);
  EXPECT_EQ(graph.nodes(), std::vector{kept->producer});
  EXPECT_EQ(graph.outputs(), Values{kept});
  EXPECT_EQ(kept->name, "result");
}

TEST_F(GraphTest, ReplacementMayReadWhatItReplaces) {
  graph.add_output(graph.add(kAdd, {x, x}));
  graph.replace(x, graph.add(kNeg, {x}));
  graph.tidy();
  EXPECT_EQ(text(graph),
            "%0: float32[?, 3] = input 'x'\n"
            "%2: float32[?, 3] = Unary{kind=Neg, alpha=0, beta=0}(%0)\n"
            "%1: float32[?, 3] = Binary{kind=Add}(%2, %2)\n"
            "return %1\n");
}

TEST_F(GraphTest, SmallConstantsFoldAtOnceAndLargeOnesOnDemand) {
  EXPECT_TRUE(matches(graph.add(kNeg, {graph.constant(floats({2}, {1, 2}))})->data, floats({2}, {-1, -2})));
  Value* large = graph.add(kRelu, {graph.add(kNeg, {graph.constant(filled(DataType::Float32, {1000}, -2))})});
  EXPECT_FALSE(large->data);
  EXPECT_TRUE(matches(fold(large), filled(DataType::Float32, {1000}, 2)));
}

TEST_F(GraphTest, WhatDependsOnAnInputDoesNotFold) {
  Value* y = graph.add(kNeg, {x});
  EXPECT_FALSE(fold(y));
  EXPECT_THROW(require_constant(y, "the scale"), NeedsInputs);
}

TEST_F(GraphTest, LongChainsNeedNoDeepRecursion) {
  Value* last = x;
  for (int k = 0; k < 100'000; ++k) last = graph.add(kNeg, {last});
  graph.add_output(last);
  graph.tidy();
  EXPECT_EQ(graph.node_count(), 100'000U);
  EXPECT_FALSE(fold(last));
  graph.replace(last, x);
  EXPECT_TRUE(graph.nodes().empty());
}

/// Each link has its use and each use its link; nodes are in running order, and all are read.
void expect_tidy(const Graph& graph) {
  size_t links = 0;
  const auto expect_links = [&](Node* node, const Values& values) {
    for (size_t k = 0; k < values.size(); ++k, ++links) EXPECT_EQ(std::ranges::count(values[k]->uses, Use{node, k}), 1);
  };
  expect_links(nullptr, graph.outputs());
  size_t uses = graph.inputs()[0]->uses.size();
  for (Node* node : graph.nodes()) {
    expect_links(node, node->inputs);
    for (const Value* input : node->inputs) EXPECT_TRUE(!input->producer || input->producer->id < node->id);
    EXPECT_FALSE(node->output()->uses.empty());
    uses += node->output()->uses.size();
  }
  EXPECT_EQ(uses, links);
  EXPECT_EQ(graph.value_count(), graph.node_count() + 1);
}

TEST(Graph, StaysConsistentUnderRandomEdits) {
  for (int seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Graph graph;
    Values values{graph.add_input("x", {DataType::Float32, {3}})};
    const auto any_before = [&](size_t end) { return values[random() % end]; };
    while (values.size() < 30) values.push_back(graph.add(kAdd, {any_before(values.size()), values.back()}));
    for (int k = 0; k < 3; ++k) graph.add_output(any_before(values.size()));

    const auto is_live = [](const Value* value) { return !value->producer || !value->producer->removed; };
    for (int edit = 0; edit < 5; ++edit) {
      const size_t old = random_int(random, 1, std::ssize(values) - 1);
      Value* source = any_before(old);
      if (is_live(values[old]) && is_live(source)) graph.replace(values[old], graph.add(kNeg, {source}));
    }
    graph.tidy();
    expect_tidy(graph);
  }
}

}  // namespace
}  // namespace ferrule::testing
