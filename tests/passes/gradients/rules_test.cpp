// Every gradient rule against central differences in float64, on random cases; and the same gradients in float32,
// through the passes and the CPU back end, with sizes that are numbers and with sizes that are symbols.

#include <numeric>

#include "ferrule/ops.h"
#include "ops/replay.h"
#include "ops/term.h"
#include "passes/gradients/gradient.h"
#include "support/graphs.h"

namespace ferrule::testing {
namespace {

/// One random case. It is made several times over from its seed, with inputs of different types.
class Case {
 public:
  Case(unsigned seed, DataType type) : random_(seed), type_(type) {}

  int64_t between(int64_t lowest, int64_t highest) { return random_int(random_, lowest, highest); }
  bool chance() { return between(0, 1) == 1; }
  Ints several(size_t count, int64_t lowest, int64_t highest) {
    Ints numbers(count);
    for (int64_t& number : numbers) number = between(lowest, highest);
    return numbers;
  }
  Shape shape(size_t rank) { return Shape(several(rank, 2, 4)); }
  /// One that broadcasts to `whole`.
  Shape part_of(const Shape& whole) {
    Shape part(whole.begin() + between(0, std::ssize(whole)), whole.end());
    for (int64_t& size : part) size = chance() ? size : 1;
    return part;
  }
  Ints some_axes(size_t rank) {
    Ints axes = iota(0, static_cast<int64_t>(rank));
    std::erase_if(axes, [&](int64_t /*axis*/) { return chance(); });
    return axes.empty() ? Ints{0} : axes;
  }

  /// An input to differentiate by, of `centre` plus or minus `radius`.
  Term input(const Shape& sizes, double centre = 0, double radius = 1) {
    Reals values = reals(random_tensor(random_, DataType::Float32, sizes));
    for (double& value : values) value = static_cast<float>(centre + radius * value);
    return {graph, input_like(graph, inputs.emplace_back(tensor_of_reals(type_, sizes, values)))};
  }
  Term constant(const Tensor& tensor) { return {graph, graph.constant(tensor)}; }
  Term indices(const Shape& sizes, int64_t length) {
    return constant(int64s(sizes, several(element_count(sizes), -length, length - 1)));
  }

  Graph graph;
  Tensors inputs;

 private:
  Random random_;
  DataType type_;
};

using Make = std::function<Term(Case&)>;

/// Gives the gradient for each input. It takes the seed as a further input.
Graph gradient_graph(const Graph& forward, std::span<const TensorInfo> inputs) {
  Graph graph = replay(forward, inputs);
  const Values sources = graph.inputs();
  Value* result = graph.outputs()[0];
  Value* seed = graph.add_input("seed", {result->type, result->shape});
  for (Value* slope : gradient(graph, result, seed, sources)) graph.add_output(slope);
  return graph;
}

Tensors run_gradients(Case& made, const Tensor& seed, bool symbolic, const RunOptions& options) {
  std::vector<TensorInfo> infos = infos_of(made.graph.inputs());
  for (size_t axis = 0; symbolic && axis + 1 < infos[0].rank(); ++axis) infos[0].shape[axis] = Dim::fresh();
  Tensors inputs = made.inputs;
  inputs.push_back(converted(seed, inputs[0].type()));
  try {
    const Tensors outputs = run_graph(gradient_graph(made.graph, infos), inputs, options);
    return {outputs.begin() + 1, outputs.end()};
  } catch (const NeedsInputs&) {
    if (!symbolic) throw;
    return run_gradients(made, seed, false, options);
  }
}

double dot(const Tensor& a, const Tensor& b) {
  const Reals left = reals(a);
  return std::inner_product(left.begin(), left.end(), reals(b).begin(), 0.0);
}

/// The slope of `seed` times the result, as input `index` moves along `direction`.
double difference(const Case& made, const Tensor& seed, size_t index, const Tensor& direction) {
  constexpr double kStep = 1e-6;
  const auto result_at = [&](double step) {
    Reals values = reals(made.inputs[index]);
    const Reals way = reals(direction);
    for (size_t i = 0; i < values.size(); ++i) values[i] += step * way[i];
    Tensors inputs = made.inputs;
    inputs[index] = tensor_of_reals(DataType::Float64, direction.shape(), values);
    return dot(seed, run_graph(replay(made.graph, infos_of(made.graph.inputs())), inputs)[0]);
  };
  return (result_at(kStep) - result_at(-kStep)) / (2 * kStep);
}

void check_rule(unsigned count, const Make& make) {
  for (unsigned number = 0; number < count; ++number) {
    Case wide(number, DataType::Float64);
    Case narrow(number, DataType::Float32);
    for (Case* made : {&wide, &narrow}) made->graph.add_output(make(*made));
    SCOPED_TRACE(text("case ", number, ":\n", wide.graph));
    Random random(number);
    const Tensor seed = random_tensor(random, DataType::Float32, to_shape(wide.graph.outputs()[0]->shape));

    Tensors expected = run_gradients(wide, seed, false, {});
    for (size_t k = 0; k < expected.size(); ++k) {
      ASSERT_EQ(expected[k].shape(), wide.inputs[k].shape());
      const Tensor direction = random_tensor(random, DataType::Float32, expected[k].shape());
      const double slope = difference(wide, seed, k, direction);
      ASSERT_NEAR(dot(expected[k], direction), slope, 1e-6 * (1 + std::fabs(slope))) << "input " << k;
    }
    const Tensors actual = run_gradients(narrow, seed, number % 2 == 1, {{"cpu", "reference"}, true, 2});
    for (size_t k = 0; k < expected.size(); ++k) {
      ASSERT_EQ(actual[k].shape(), expected[k].shape());
      const Reals wanted = reals(expected[k]);
      const Reals got = reals(actual[k]);
      for (size_t i = 0; i < got.size(); ++i)
        ASSERT_NEAR(got[i], wanted[i], 1e-3 * (1 + std::fabs(wanted[i]))) << "input " << k;
    }
  }
}

Window random_window(Case& c, size_t axes) {
  Window window{c.chance() ? c.several(axes, 1, 3) : Ints(), c.chance() ? c.several(axes, 1, 2) : Ints()};
  window.padding = c.chance() ? Padding::Explicit : static_cast<Padding>(c.between(0, 2));
  if (window.padding != Padding::Explicit) return window;
  window.pads_begin = c.several(axes, 0, 2);
  window.pads_end = c.several(axes, 0, 2);
  return window;
}

Shape image_shape(int64_t first, const Ints& spatial, int64_t last) {
  Shape shape(spatial);
  shape.insert(0, first);
  shape.push_back(last);
  return shape;
}

TEST(GradientRules, FunctionsOfOneTensor) {
  using enum UnaryKind;
  for (auto kind = Abs; kind < Not; kind = static_cast<UnaryKind>(static_cast<int>(kind) + 1)) {
    check_rule(3, [=](Case& c) {
      const bool positive = kind == Sqrt || kind == Rsqrt || kind == Reciprocal || kind == Log || kind == Acosh;
      const bool bounded = kind == Asin || kind == Acos || kind == Atanh || kind == Tan;
      const Term x = c.input({4, 6}, positive ? 2 : 0, positive || bounded ? 0.9 : 4);
      return x.then(Unary{kind, c.chance() ? 0.25F : -0.5F, 0.5F});
    });
  }
}

TEST(GradientRules, BroadcastingArithmetic) {
  using enum BinaryKind;
  for (auto kind = Add; kind < And; kind = static_cast<BinaryKind>(static_cast<int>(kind) + 1)) {
    check_rule(6, [=](Case& c) {
      const Shape whole = c.shape(3);
      const Term a = c.input(c.part_of(whole), kind == Pow ? 3 : 0, 2);
      const bool divides = kind == Div || kind == FloorDiv || kind == Mod || kind == Remainder;
      return a.binary(kind, c.input(c.part_of(whole), divides ? 1.5 : 0));
    });
  }
  check_rule(6, [](Case& c) {
    const Shape whole = c.shape(3);
    const Term condition = c.input(whole).binary(BinaryKind::Less, 0);
    const Term chosen = c.input(c.part_of(whole));
    return condition.select(chosen, c.input(c.part_of(whole)));
  });
}

TEST(GradientRules, SeveralReadersSum) {
  check_rule(4, [](Case& c) {
    const Term x = c.input({3, 3});
    const Term y = x.unary(UnaryKind::Tanh);
    return (y * y + x.matmul(y)).concat(0, {y, x, y});
  });
}

TEST(GradientRules, Convolutions) {
  check_rule(120, [](Case& c) {
    const size_t axes = c.between(1, 3);
    const int64_t groups = c.between(1, 3);
    const int64_t inputs = c.between(1, 3);
    const int64_t outputs = c.between(1, 3) * groups;
    const Term x = c.input(image_shape(2, c.several(axes, 5, 7), inputs * groups));
    const Term weights = c.input(image_shape(outputs, c.several(axes, 1, 3), inputs));
    Window window = random_window(c, axes);
    window.ceil = window.padding == Padding::Explicit && c.between(0, 4) == 0;
    return x.then(Conv{window, groups}, {weights, c.chance() ? c.input({outputs}) : Term()});
  });
}

TEST(GradientRules, TransposedConvolutions) {
  check_rule(80, [](Case& c) {
    const size_t axes = c.between(1, 2);
    const int64_t groups = c.between(1, 2);
    const int64_t inputs = c.between(1, 3) * groups;
    const int64_t outputs = c.between(1, 3);
    const Term x = c.input(image_shape(2, c.several(axes, 5, 6), inputs));
    Values operands{c.input(image_shape(inputs, c.several(axes, 1, 3), outputs)), c.input({outputs * groups})};
    operands.resize(ConvTranspose::kOutputSizes);
    if (c.between(0, 3) == 0) operands.back() = x.ints(c.several(axes, 4, 12));
    return x.then(ConvTranspose{random_window(c, axes), groups, c.several(axes, 0, 1)}, operands);
  });
}

TEST(GradientRules, Pools) {
  check_rule(60, [](Case& c) {
    const size_t axes = c.between(1, 3);
    Pool op{static_cast<PoolKind>(c.between(0, 1)), c.several(axes, 3, 3), random_window(c, axes), c.chance()};
    op.window.ceil = op.window.padding == Padding::Explicit && c.chance();
    return c.input(image_shape(2, c.several(axes, 5, 7), 3)).then(op);
  });
}

TEST(GradientRules, MatrixProducts) {
  check_rule(30, [](Case& c) {
    const Shape batch = c.shape(2);
    const auto matrices = [&](int64_t rows, int64_t columns) {
      Shape shape = c.part_of(batch);
      shape.push_back(rows);
      shape.push_back(columns);
      return c.input(shape);
    };
    const Term a = matrices(3, 4);
    const Term b = matrices(4, 5);
    return a.matmul(b, c.chance() ? c.input({5}) : Term());
  });
}

TEST(GradientRules, Attention) {
  check_rule(24, [](Case& c) {
    const int64_t shared = c.between(1, 2);
    const Term queries = c.input({2, shared * c.between(1, 2), 3, 4});
    const Term keys = c.input({2, shared, 5, 4});
    const Term values = c.input({2, shared, 5, 3});
    const Attention op{0.5F, c.chance(), c.chance()};
    Term mask = c.chance() ? c.input(c.part_of({2, 1, 3, 5})) : Term();
    if (op.zero_masked_rows) mask = c.constant(tensor_of_reals(queries.type(), {3, 1}, {0, -HUGE_VAL, 0}));
    return queries.then(op, {keys, values, mask});
  });
  check_rule(8, [](Case& c) {
    const Term x = c.input({2, 3, c.between(4, 6)});
    return x.then(Rotary{c.chance()}, {c.input({3, 2}), c.input({3, 2})});
  });
}

TEST(GradientRules, CacheUpdates) {
  check_rule(4, [](Case& c) {
    const Term cache = c.input({2, 1, 3, 2});
    return cache.then(UpdateCache{}, {c.input({2, 1, 2, 2}), cache.ints({c.between(0, 2)}), cache.ints({5})});
  });
}

TEST(GradientRules, NormsAndSoftmax) {
  check_rule(24, [](Case& c) {
    const Shape shape(c.several(3, 3, 5));
    const Term x = c.input(shape);
    const auto optional = [&] { return c.chance() ? c.input(c.part_of(shape)) : Term(); };
    return x.then(Normalize{c.some_axes(3), 0.01F, c.chance()}, {optional(), optional()});
  });
  check_rule(12, [](Case& c) {
    return c.input(c.shape(3)).then(Softmax{c.between(0, 2), c.chance(), c.chance() ? 1 : 0.5F});
  });
}

TEST(GradientRules, Reductions) {
  check_rule(48, [](Case& c) {
    return c.input(c.shape(3), 0, 2).then(Reduce{static_cast<ReduceKind>(c.between(0, 5)), c.some_axes(3)});
  });
  check_rule(8, [](Case& c) { return c.input(c.shape(2)).then(CumSum{c.between(0, 1), c.chance(), c.chance()}); });
  check_rule(4, [](Case& c) {
    const Term x = c.input({3, 5});
    return x.then(TopK{c.between(0, 1), c.chance()}, {x.ints({2})});
  });
}

TEST(GradientRules, ProductThroughZeros) {
  Case made(0, DataType::Float64);
  made.graph.add_output(made.input({3, 3}).then(Reduce{ReduceKind::Product, {1}}));
  made.inputs[0] = tensor_of_reals(DataType::Float64, {3, 3}, {2, 3, 4, 0, 3, 4, 0, 0, 4});
  EXPECT_EQ(reals(run_gradients(made, floats({3, 1}, {1, 1, 1}), false, {})[0]), (Reals{12, 8, 6, 12, 0, 0, 0, 0, 0}));
}

TEST(GradientRules, Views) {
  check_rule(8, [](Case& c) {
    const Term x = c.input({2, 3, 4}).then(Identity{}).move_axis(c.between(0, 2), 0).unsqueeze({1}).flatten(2, 4);
    return x.squeeze({1}).reshape({-1}).unflatten(0, {4, -1});
  });
  check_rule(24, [](Case& c) {
    const Term x = c.input({5, 6, 2});
    const bool backwards = c.chance();
    const Slice op{{1, 0}, {c.between(1, 2), backwards ? -c.between(1, 2) : 1}};
    return x.then(op, {x.ints({c.between(0, 2), backwards ? -1 : 1}), x.ints({c.between(4, 9), backwards ? 0 : -1})});
  });
  check_rule(8, [](Case& c) {
    const Term x = c.input(c.part_of({2, 3, 4}));
    return x.expand(x.ints({2, 3, 4})).then(Tile{}, {x.ints(c.several(3, 1, 3))});
  });
}

TEST(GradientRules, Padding) {
  check_rule(30, [](Case& c) {
    const Term x = c.input({4, 2, 5});
    const Pad op{{2, 0}, static_cast<PadMode>(c.between(0, 4))};
    const Term widths = x.ints(c.several(4, -1, 3));
    return x.then(op, {widths, op.mode == PadMode::Constant ? c.input({}) : Term()});
  });
}

TEST(GradientRules, Resizing) {
  check_rule(48, [](Case& c) {
    const Term x = c.input({2, 4, 5, 2});
    Resize op{{1, 2}, static_cast<Interpolation>(c.between(0, 2)), static_cast<Coordinates>(c.between(0, 6))};
    op.antialias = op.interpolation != Interpolation::Nearest && c.chance();
    const Term target = c.chance() ? x.ints(c.several(2, 2, 9)) : c.constant(floats({2}, {1.5, 0.7}));
    const bool crops = op.coordinates == Coordinates::CropAndResize;
    return x.then(op, {target, crops ? c.constant(floats({4}, {0.2, -0.3, 0.9, 0.8})) : Term()});
  });
}

TEST(GradientRules, GatheringAndScattering) {
  check_rule(24, [](Case& c) {
    const Term x = c.input({2, 4, 4});
    const int64_t batch_axes = c.between(0, 1);
    Shape shape = c.shape(c.between(0, 2));
    if (batch_axes > 0) shape.insert(0, 2);
    return x.then(Gather{c.between(1, 2), batch_axes}, {c.indices(shape, 4)});
  });
  check_rule(6, [](Case& c) { return c.input({3, 3}).then(GatherElements{c.between(0, 1)}, {c.indices({2, 3}, 3)}); });
  check_rule(12, [](Case& c) {
    return c.input({3, 3, 3, 3}).then(GatherNd{c.between(0, 2)}, {c.indices({3, 3, c.between(1, 2)}, 3)});
  });
  check_rule(8, [](Case& c) {
    const Term x = c.input({4, 3});
    const auto mode = static_cast<ScatterMode>(c.between(0, 1));
    const Term rows = c.constant(int64s({2, 1}, {3, mode == ScatterMode::Add ? 3 : 1}));
    return c.chance() ? x.then(ScatterNd{mode}, {rows, c.input({2, 3})})
                      : x.then(ScatterElements{0, mode}, {rows, c.input({2, 1})});
  });
}

TEST(GradientRules, AnOperatorWithoutOneIsNamed) {
  Graph graph;
  const Term x(graph, graph.add_input("x", {DataType::Float32, {4, 8, 1}}));
  const Term scale(graph, graph.add_input("scale", {}));
  graph.name_next_nodes("spectrum");
  const Term y = x.then(Dft{1}, {x.ints({8})}) * scale;
  EXPECT_EQ(error_of([&] { gradient(graph, y, y, {x}); }),
            "1 node cannot be differentiated:\n  Dft: it has no gradient rule, at ['spectrum']");
  EXPECT_NO_THROW(gradient(graph, y, y, {scale}));

  // Its integers would otherwise pass for constants.
  const Term rounded = x.then(Quantize{DataType::Int8}, {scale}).cast(DataType::Float32);
  EXPECT_NE(error_of([&] { gradient(graph, rounded, x, {x}); }).find("Quantize"), std::string::npos);
}

}  // namespace
}  // namespace ferrule::testing
