#include <cmath>

#include "backends/cpu/comparison.h"
#include "backends/cpu/cpu_backend.h"
#include "ferrule/ops/elementwise.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/sampling.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "runtime/compile/program.h"
#include "tensor/layout.h"

// The convolutions of one and two axes are among the families of products_test.cpp.
namespace ferrule::testing {
namespace {

using enum DataType;

Ints to_planes(size_t rank) {
  Ints order = iota(0, static_cast<int64_t>(rank) - 1);
  order.insert(order.begin() + 1, std::ssize(order));
  return order;
}

Value* from_nchw(Graph& graph, Value* x) {
  return graph.add(Transpose{inverse_permutation(to_planes(x->rank()))}, {x});
}
void give_nchw(Graph& graph, Value* y) { graph.add_output(graph.add(Transpose{to_planes(y->rank())}, {y})); }

TEST(CpuPlanes, Pools) {
  compare_with_reference(150, {.tolerance = 1e-5, .steps = 1}, [](Trial& t) {
    Pool pool{t.one_of({PoolKind::Max, PoolKind::Average}), {}, {.ceil = t.chance()}, t.chance()};
    Shape shape{t.between(1, 2), t.one_of({1, 2, 3, 5, 17})};
    const int64_t axes = t.between(1, 3);
    for (int64_t axis = 0; axis < axes; ++axis) {
      const bool is_last = axis + 1 == axes;
      pool.kernel.push_back(t.between(1, is_last ? 9 : 3));
      pool.window.strides.push_back(t.between(1, 3));
      pool.window.dilations.push_back(t.one_of({1, 1, 2}));
      pool.window.pads_begin.push_back(t.between(0, pool.kernel.back() - 1));
      pool.window.pads_end.push_back(t.between(0, pool.kernel.back() - 1));
      shape.push_back(is_last ? t.one_of({17, 50, axes == 1 ? 9001 : 333}) : t.between(5, 11));
    }
    const auto type =
        t.one_of<ElementType>({Float32, Float32, t.quantized(Int8, 2), t.quantized(UInt8, 2), t.quantized(Int16, 2)});
    const Tensor x = random_tensor(t.random, type, shape);
    if (type == Float32) x.data<float>()[t.between(0, x.size() - 1)] = NAN;
    // Either the model's own tensors are planes, or it has few channels and they are not.
    if (t.chance(3)) return t.graph.add_output(t.graph.add(pool, {t.input(channels_last(x).clone())}));
    give_nchw(t.graph, t.graph.add(pool, {from_nchw(t.graph, t.input(x))}));
  });
}

TEST(CpuPlanes, Volumes) {
  compare_with_reference(40, {.tolerance = 1e-5}, [](Trial& t) {
    const Ints kernel{t.between(1, 3), t.between(1, 3), t.between(1, 4)};
    const Window window{.strides = {t.between(1, 2), t.between(1, 2), t.between(1, 3)},
                        .dilations = Ints(3, t.between(1, 2)),
                        .pads_begin = {t.between(0, kernel[0] - 1), 0, t.between(0, kernel[2] - 1)}};
    const int64_t groups = t.between(1, 2);
    Value* x = from_nchw(t.graph, t.input(Float32, {1, 2 * groups, 5, 6, t.one_of({7, 40})}));
    Value* weights = t.constant(Float32, {2 * groups, kernel[0], kernel[1], kernel[2], 2});
    const Values operands{x, weights, t.constant(Float32, {2 * groups})};
    give_nchw(t.graph, t.chance() ? t.graph.add(Conv{window, groups}, operands)
                                  : t.graph.add(ConvTranspose{window, groups}, operands));
  });
}

/// Each reader gets the layout that it needs, whatever the others do.
TEST(CpuPlanes, MixWithPixels) {
  compare_with_reference(20, {.tolerance = 1e-5}, [](Trial& t) {
    Graph& graph = t.graph;
    const Window same{.padding = Padding::SameUpper};
    Value* x = from_nchw(graph, t.input(Float32, {t.between(1, 2), 2, 9, 40}));
    Value* y = graph.add(Conv{same, 2}, {x, t.constant(Float32, {2, 3, 3, 1})});
    Value* other = t.input(Float32, t.one_of<Shape>({{2}, {1, 9, 40, 1}, {40, 2}, to_shape(y->shape)}));
    Value* sum = graph.add(Binary{BinaryKind::Add}, {y, other});
    graph.add_output(graph.add(Conv{}, {sum, t.constant(Float32, {70, 1, 1, 2})}));
    graph.add_output(graph.add(GridSample{}, {y, y}));
    graph.add_output(graph.add(Concat{3}, {sum, x}));
    give_nchw(graph, y);
  });
}

bool runs_on_planes(int64_t inputs, int64_t outputs, int64_t groups, bool is_nchw) {
  Trial t(0);
  Value* x =
      is_nchw ? from_nchw(t.graph, t.input(Float32, {1, inputs, 64, 64})) : t.input(Float32, {1, 64, 64, inputs});
  Value* y = t.graph.add(Conv{{}, groups}, {x, t.constant(Float32, {outputs, 3, 3, inputs / groups})});
  is_nchw ? give_nchw(t.graph, y) : t.graph.add_output(y);
  t.graph.tidy();
  const Program program = compile(std::make_shared<Graph>(std::move(t.graph)), {&cpu_backend(chosen_isa())}, {});
  return std::ranges::count(program.layouts, Layout::Planes) > 0;
}

TEST(CpuPlanes, AreChosenForFewChannels) {
  EXPECT_TRUE(runs_on_planes(3, 3, 3, true));
  EXPECT_TRUE(runs_on_planes(3, 3, 3, false));
  EXPECT_FALSE(runs_on_planes(64, 64, 64, false));
  EXPECT_FALSE(runs_on_planes(64, 64, 1, true));
}

}  // namespace
}  // namespace ferrule::testing
