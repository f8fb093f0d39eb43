#include "runtime/eventful_model.h"

#include "ops/control_flow.h"
#include "ops/custom.h"
#include "runtime/model/graph_model.h"

namespace ferrule::testing {
namespace {

constexpr int64_t kWidth = 8;
constexpr Binary kAdd{BinaryKind::Add};

Custom copier(const Hooks& hooks) {
  const auto infer = [hooks](std::span<const TensorSpec> inputs, const Attributes& /*attributes*/) {
    hooks.infer();
    return std::vector{inputs[0]};
  };
  const auto run = [hooks](std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                           const Attributes& /*attributes*/) {
    hooks.run();
    copy(inputs[0], outputs[0]);
  };
  return {{std::make_shared<const CustomOp>(CustomOp{"Copy", infer, run}), {{"unused", Ints{1, 2}}}}};
}

/// Carries a row, and scans it too.
Loop squashing() {
  const Body body{std::make_shared<Graph>()};
  Graph& graph = *body.graph;
  graph.add_input("trip", {DataType::Int64, {}});
  Value* row = graph.add_input("row", {kFloat, {1, kWidth}});
  graph.add_output(graph.constant(filled(DataType::Bool, {}, 1)));
  graph.add_output(graph.add(kTanh, {graph.add(kAdd, {row, row})}));
  graph.add_output(row);
  return {body, 1};
}

Graph eventful_graph(std::span<const TensorInfo> inputs, const Custom& custom) {
  Graph graph;
  Value* x = graph.add_input("x", inputs[0]);
  Value* total = graph.add_input("total", inputs[1]);
  Value* past = graph.add_input("past", inputs[2]);
  Random random(1);
  Value* weights = graph.constant(random_tensor(random, kFloat, {kWidth, 3, 3, kWidth}));
  Value* y = graph.add(kRelu, {graph.add(Conv{.window = {.padding = Padding::SameUpper}}, {x, weights})});
  Value* peaks = graph.add(Flatten{0, 3}, {graph.add(Reduce{ReduceKind::Max, {1, 2}}, {y})});
  Value* next = graph.add(kAdd, {total, peaks});
  const Node* loop = graph.add_node(
      squashing(),
      {graph.constant(int64s({}, {3})), graph.constant(filled(DataType::Bool, {}, 1)), graph.add(custom, {next})});
  const Node* found = graph.add_node(NonZero{}, {graph.add(kAdd, {peaks, loop->output(1)})});
  graph.add_output(y);
  graph.add_output(graph.add(Slice{{0}}, {found->output(0), graph.constant(int64s({1}, {0})), found->output(1)}));
  graph.add_output(next);
  graph.add_output(graph.add(Concat{}, {past, loop->output(0)}));
  return graph;
}

Port port(const std::string& name, const Shape& shape) {
  Port made{name, kFloat, std::vector<Axis>()};
  for (const int64_t size : shape) made.shape->push_back({size});
  return made;
}

}  // namespace

Model eventful_model(LoadOptions options, Compiling compiling, const Hooks& hooks) {
  const Port x = compiling == Compiling::AtLoad ? port("x", {1, Axis::kFree, Axis::kFree, kWidth}) : Port{"x"};
  const Signature signature{"",
                            {x, port("total", {1, kWidth}), port("past", {Axis::kFree, kWidth})},
                            {{"y"}, {"places", DataType::Int64}, {"next"}, {"present"}}};
  options.states = {{"next", "total"}, {"present", "past"}};
  const auto import = [custom = copier(hooks)](std::span<const TensorInfo> inputs) {
    return eventful_graph(inputs, custom);
  };
  return model_of(import, signature, {}, options);
}

Tensor eventful_input(int64_t rows) {
  Random random(rows);
  return random_tensor(random, kFloat, {1, rows, 32, kWidth});
}

Tensors states_of(const Session& session) {
  Tensors states;
  for (const std::string& name : session.state_names()) states.push_back(session.state(name));
  return states;
}

}  // namespace ferrule::testing
