#include "ops/compose.h"
#include "runtime/models.h"

namespace ferrule::testing {
namespace {

/// Grows a graph of views, concatenations and compiled ops, and works out each value on its own as it goes.
class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed) {
    for (int k = 0; k < 2; ++k) {
      inputs.push_back(random_tensor(random_, kFloat, {below(3) + 1, below(4) + 1, below(2) ? 8 : 3}));
      known_.push_back({input_like(graph, inputs.back()), inputs.back()});
    }
    for (int k = 0; k < 12; ++k) grow();
    for (int k = 0; k < 3; ++k) {
      const Known output = k == 0 ? known_.back() : any();
      graph.add_output(output.value);
      expected.push_back(output.tensor);
    }
  }

  Graph graph;
  Tensors inputs;
  Tensors expected;

 private:
  struct Known {
    Value* value;
    Tensor tensor;
  };

  int64_t below(int64_t limit) { return random_int(random_, 0, limit - 1); }
  Known any() { return known_[below(std::ssize(known_))]; }
  Known ints(const Ints& numbers) { return {int_vector(graph, numbers), int64s({std::ssize(numbers)}, numbers)}; }

  Known add(const Op& op, const std::vector<Known>& operands) {
    Values values;
    Tensors tensors;
    for (const Known& operand : operands) {
      values.push_back(operand.value);
      tensors.push_back(operand.tensor);
    }
    return known_.emplace_back(Known{graph.add(op, values), evaluate_op(op, tensors)[0]});
  }

  /// Another value of that shape, if a few draws find one.
  Known like(const Known& x) {
    for (int draw = 0; draw < 8; ++draw) {
      if (Known other = any(); other.tensor.shape() == x.tensor.shape()) return other;
    }
    return x;
  }

  Known grow() {
    const Known x = below(2) ? known_.back() : any();
    Ints sizes(x.tensor.shape().begin(), x.tensor.shape().end());
    Ints order{0, 1, 2};
    const int64_t axis = below(3);
    switch (x.tensor.size() > 2000 ? 0 : below(9)) {
      case 0: return add(Slice{{axis}, {1 + below(2)}}, {x, ints({below(4) / 3}), ints({1 + below(20)})});
      case 1: return add(Slice{{axis}, {-1}}, {x, ints({-1}), ints({-1000})});
      case 2: std::shuffle(order.begin(), order.end(), random_); return add(Transpose{order}, {x});
      case 3: std::shuffle(sizes.begin(), sizes.end(), random_); return add(Reshape{}, {x, ints(sizes)});
      case 4: std::replace(sizes.begin(), sizes.end(), 1, 2); return add(Expand{}, {x, ints(sizes)});
      case 5: return add(Concat{axis}, {x, like(x)});
      case 6: return add(Concat{axis}, {like(x), add(Unary{UnaryKind::Neg}, {x}), x});
      case 7: return add(Binary{BinaryKind::Sub}, {x, like(x)});
      default: return add(Unary{UnaryKind::Abs}, {x});
    }
  }

  Random random_;
  std::vector<Known> known_;
};

TEST(Planner, ViewsAndConcatenationsGiveWhatCopiesWould) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    RandomGraph random(seed);
    const std::string listing = text(random.graph);
    const RunOptions options{.backends = {seed % 4 ? "cpu" : "reference", "reference"}};
    ASSERT_TRUE(matches(run_graph(std::move(random.graph), random.inputs, options), random.expected)) << listing;
  }
}

TEST(Planner, ConcatenationsOfEverMorePartsCostNoStep) {
  Builder builder;
  std::vector parts{builder.add(CumSum{0}, {builder.input("x", kFloat, {1, 16})})};
  for (int k = 0; k < 4; ++k) parts.push_back(builder.add(CumSum{1}, {builder.add(Concat{1}, parts)}));
  builder.output("y", builder.add(Concat{1}, parts));
  Session session(builder.build({.backends = {"reference"}}));
  const Tensor input = filled(kFloat, {1, 16}, 1).clone();
  EXPECT_EQ(session.profile({input}).size(), 5);
  // The third part sums up 16 ones, and then 1 to 16.
  EXPECT_EQ(session.run({input})[0].data<float>()[63], 16 + 136);
}

TEST(Planner, AConcatenationCostsNoStepAndAChainReusesItsMemory) {
  Builder builder;
  auto x = builder.input("x", kFloat, {64, 64});
  for (int k = 0; k < 20; ++k) x = builder.add(CumSum{k % 2}, {x});
  builder.output("y", builder.add(Concat{}, {builder.add(CumSum{0}, {x}), builder.add(CumSum{1}, {x})}));
  Session session(builder.build({.backends = {"reference"}}));
  const Tensor input = filled(kFloat, {64, 64}, 0).clone();
  EXPECT_EQ(session.profile({input}).size(), 22);
  EXPECT_EQ(session.arena_bytes(), 2 * input.byte_size());
}

TEST(Planner, SkewedRowsStillTakeThePlaceOfAnInputThatDies) {
  Builder builder;
  const Pool pool{PoolKind::Max, {3, 3}, {.padding = Padding::SameUpper}};
  const auto pooled = builder.add(pool, {builder.input("x", kFloat, {1, 4, 4, 128})});
  const auto gate = builder.add(Pool{PoolKind::Max, {3, 3}, {.strides = {2, 2}}}, {pooled});
  builder.output("y", builder.add(pool, {builder.add(Binary{BinaryKind::Mul}, {pooled, gate})}));
  Session session(builder.build(), {.threads = 1});
  const Tensor input = filled(kFloat, {1, 4, 4, 128}, 3).clone();
  EXPECT_TRUE(matches(session.run({input})[0], filled(kFloat, {1, 4, 4, 128}, 9)));
  EXPECT_GE(session.arena_bytes(), 16 * (512 + 64));
  EXPECT_LT(session.arena_bytes(), 2 * input.byte_size());
}

}  // namespace
}  // namespace ferrule::testing
