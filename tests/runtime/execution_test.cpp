#include "runtime/run/execution.h"

#include "backends/built_in.h"
#include "ops/compose.h"
#include "ops/control_flow.h"
#include "ops/custom.h"
#include "runtime/intrusions.h"
#include "runtime/models.h"

namespace ferrule::testing {
namespace {

/// Multiplies floats by `factor`, with no allocation whatever the back ends. Each plan of it adds to `plans`.
Op times(float factor, int* plans = nullptr) {
  const auto infer = [plans](std::span<const TensorSpec> inputs, const Attributes& /*attributes*/) {
    if (plans) ++*plans;
    return std::vector{inputs[0]};
  };
  const auto run = [factor](auto inputs, auto outputs, const Attributes& /*attributes*/) {
    const float* x = inputs[0].template data<float>();
    std::transform(x, x + inputs[0].size(), outputs[0].template data<float>(), [&](float y) { return y * factor; });
  };
  return Custom{{std::make_shared<CustomOp>(CustomOp{"Times", infer, run})}};
}

Value* input(Graph& graph, const Dims& shape = {Dim::fresh()}, DataType type = kFloat) {
  return graph.add_input("input", {type, shape});
}

Body body_of(const std::function<Values(Graph&)>& define) {
  Body body{std::make_shared<Graph>()};
  for (Value* output : define(*body.graph)) body.graph->add_output(output);
  body.graph->tidy();
  return body;
}

Tensor flag(bool value) { return tensor_of_integers(DataType::Bool, {}, {value}); }
Tensor count(int64_t value) { return int64s({}, {value}); }

/// Runs one graph many times, as a session does, into buffers that it keeps.
class Runner {
 public:
  explicit Runner(const std::function<Values(Graph&)>& define)
      : program_(compile(body_of(define).graph, find_backends(LoadOptions().backends))),
        execution_(program_),
        outputs_(program_.graph->outputs().size()) {}

  void prepare(const std::vector<Shape>& shapes) {
    inputs_.assign(shapes.size(), {});
    for (size_t k = 0; k < shapes.size(); ++k) inputs_[k].shape = shapes[k];
    execution_.prepare(workspace, inputs_, *this);
  }

  void run_quietly(const Tensors& inputs) {
    inputs_.clear();
    for (const Tensor& tensor : inputs) inputs_.push_back({tensor.shape(), tensor.data()});
    execution_.run(workspace, inputs_, *this);
  }

  Tensors run(const Tensors& inputs) {
    run_quietly(inputs);
    Tensors results;
    for (size_t k = 0; k < outputs_.size(); ++k)
      results.emplace_back(type(k), outputs_[k].binding.shape, outputs_[k].binding.data);
    return results;
  }

  /// The Destination.
  Binding operator()(size_t output, const Shape& shape) const { return outputs_[output].resize(type(output), shape); }

  Workspace workspace{.options = {.threads = 1}};

 private:
  DataType type(size_t output) const { return program_.graph->outputs()[output]->type.data_type(); }

  Program program_;
  Execution execution_;
  std::vector<Binding> inputs_;
  mutable std::vector<HeldTensor> outputs_;
};

/// 2x if the condition holds, and otherwise x twice over.
Value* double_or_repeat(Graph& graph, Value* condition, Value* x) {
  const Body doubled = body_of([](Graph& g) { return Values{g.add(times(2), {input(g)})}; });
  const Body repeated = body_of([](Graph& g) { return Values{g.add(Concat{}, Values(2, input(g)))}; });
  return graph.add(If{doubled, repeated}, {condition, x});
}

/// Inputs: the limit, the condition for every trip, and x. Each trip doubles x, and scans the x that it was given.
Values doubling_loop(Graph& graph) {
  const Body body = body_of([](Graph& g) {
    input(g, {}, DataType::Int64);
    Value* x = input(g);
    Value* again = input(g, {}, DataType::Bool);
    return Values{again, double_or_repeat(g, again, x), x};
  });
  Value* limit = input(graph, {}, DataType::Int64);
  Value* condition = input(graph, {}, DataType::Bool);
  return graph.add_node(Loop{body, 1}, {limit, condition, input(graph), condition})->outputs;
}

TEST(Plans, AreKeptForRecentShapesOnly) {
  int plans = 0;
  Runner runner([&](Graph& g) { return Values{g.add(times(1, &plans), {input(g)})}; });
  const auto plans_for = [&](int64_t first, int64_t last) {
    plans = 0;
    for (int64_t size = first; size <= last; ++size) runner.run({filled(kFloat, {size}, 1).clone()});
    return plans;
  };
  EXPECT_EQ(plans_for(1, 10), 10);
  EXPECT_EQ(plans_for(1, 10), 0);
  EXPECT_EQ(plans_for(11, 100), 90);
  EXPECT_EQ(plans_for(95, 100), 0);
  EXPECT_EQ(plans_for(1, 10), 10);
}

TEST(If, RunsEitherBranchWithNoAllocationOncePrepared) {
  Runner runner([](Graph& g) {
    Value* condition = input(g, {}, DataType::Bool);
    return Values{g.add(times(-1), {double_or_repeat(g, condition, g.add(times(10), {input(g)}))})};
  });
  runner.prepare({{}, {2}});
  const Tensors yes{flag(true), floats({2}, {1, 2})};
  const Tensors no{flag(false), floats({2}, {1, 2})};
  for (const Tensors* inputs : {&yes, &no})
    EXPECT_EQ(count_intrusions([&] { runner.run_quietly(*inputs); }).allocations, 0);
  EXPECT_TRUE(matches(runner.run(yes), {floats({2}, {-20, -40})}));
  EXPECT_TRUE(matches(runner.run(no), {floats({4}, {-10, -20, -10, -20})}));
}

TEST(Loop, CarriesAndScansForAnyNumberOfTrips) {
  Runner runner(doubling_loop);
  const Tensor x = floats({2}, {1, 3});
  EXPECT_TRUE(
      matches(runner.run({count(3), flag(true), x}), {floats({2}, {8, 24}), floats({3, 2}, {1, 3, 2, 6, 4, 12})}));
  EXPECT_TRUE(matches(runner.run({count(0), flag(true), x}), {x, floats({0, 0}, {})}));
  EXPECT_TRUE(matches(runner.run({count(9), flag(false), x})[0], x));
  EXPECT_TRUE(matches(runner.run({count(1), flag(true), floats({1}, {5})}), {floats({1}, {10}), floats({1, 1}, {5})}));
}

TEST(Loop, ACarriedValueMayGrowButAScannedOneMayNot) {
  const auto growing = [](bool scans) {
    return Runner([scans](Graph& graph) {
      const Body body = body_of([scans](Graph& g) {
        input(g, {}, DataType::Int64);
        Value* longer = g.add(Concat{}, Values(2, input(g)));
        Value* again = binary(g, BinaryKind::Less, sizes_of(g, longer, 0, 1), 8);
        return scans ? Values{again, longer, longer} : Values{again, longer};
      });
      return graph.add_node(Loop{body, 1}, {nullptr, graph.constant(flag(true)), input(graph)})->outputs;
    });
  };
  EXPECT_TRUE(matches(growing(false).run({floats({1}, {7})}), {filled(kFloat, {8}, 7)}));
  EXPECT_TRUE(fails_with([&] { growing(true).run({floats({1}, {7})}); }, "changes its shape from [2] to [4]"));
}

TEST(Loop, NeedsNoAllocationOncePreparedHoweverManyTripsItMakes) {
  Runner runner([](Graph& graph) {
    const Body body = body_of([](Graph& g) {
      input(g, {}, DataType::Int64);
      return Values{g.constant(flag(true)), g.add(times(2), {input(g)})};
    });
    Value* limit = input(graph, {}, DataType::Int64);
    return graph.add_node(Loop{body, 1}, {limit, graph.constant(flag(true)), input(graph)})->outputs;
  });
  runner.prepare({{}, {1}});
  const Tensors inputs{count(10), floats({1}, {1})};
  EXPECT_EQ(count_intrusions([&] { runner.run_quietly(inputs); }).allocations, 0);
  EXPECT_TRUE(matches(runner.run(inputs), {floats({1}, {1024})}));
}

TEST(Loop, OneWithNoEndCanBePreparedAndCancelled) {
  Runner runner([](Graph& graph) {
    const Body body = body_of([](Graph& g) {
      input(g, {}, DataType::Int64);
      return Values{g.constant(flag(true)), input(g)};
    });
    return graph.add_node(Loop{body, 1}, {nullptr, graph.constant(flag(true)), input(graph)})->outputs;
  });
  runner.prepare({{1}});
  runner.workspace.limits.loop_trips = UINT64_MAX;
  runner.workspace.options.cancelled = [steps = 0]() mutable { return ++steps > 100; };
  EXPECT_THROW(runner.run({floats({1}, {1})}), Cancelled);
}

}  // namespace
}  // namespace ferrule::testing
