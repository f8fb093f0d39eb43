#include <cmath>

#include "backends/cpu/comparison.h"
#include "ferrule/ops/attention.h"
#include "ferrule/ops/elementwise.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "ops/resize.h"

namespace ferrule::testing {
namespace {

using enum DataType;
constexpr Allowance kClose{.tolerance = 1e-5, .steps = 1};

ElementType random_type(Trial& t) {
  return t.chance() ? ElementType(Float32) : t.quantized(t.one_of({Int8, UInt8, Int16}), 2);
}

/// Mostly `type` itself.
ElementType result_type(Trial& t, const ElementType& type) { return t.chance(4) ? random_type(t) : type; }

Shape random_shape(Trial& t) {
  return {t.between(1, 2), t.one_of({1, 5, 18}), t.one_of({2, 7, 19}), t.one_of({1, 3, 16, 70})};
}

Ints random_axes(Trial& t) {
  Ints axes;
  const int64_t chosen = t.between(1, 15);
  for (int64_t axis = 0; axis < 4; ++axis) {
    if (chosen >> axis & 1) axes.push_back(axis);
  }
  return axes;
}

TEST(CpuOperators, Pools) {
  compare_with_reference(100, kClose, [](Trial& t) {
    Pool pool{t.one_of({PoolKind::Max, PoolKind::Average}), {}, {.ceil = t.chance()}, t.chance()};
    Shape shape{t.between(1, 2)};
    for (int64_t axes = t.between(1, 2); axes > 0; --axes) {
      pool.kernel.push_back(t.between(1, 4));
      pool.window.strides.push_back(t.between(1, 3));
      pool.window.dilations.push_back(t.one_of({1, 1, 2}));
      pool.window.pads_begin.push_back(t.between(0, pool.kernel.back() - 1));
      pool.window.pads_end.push_back(t.between(0, pool.kernel.back() - 1));
      shape.push_back(t.between(7, 20));
    }
    shape.push_back(t.one_of({1, 5, 16, 67, 260}));
    Value* x = t.strided_input(random_type(t), shape);
    t.graph.add_output(t.graph.add(pool, {x}, result_type(t, x->type)));
  });
}

TEST(CpuOperators, Reductions) {
  compare_with_reference(100, {.tolerance = 1e-4, .steps = 1}, [](Trial& t) {
    using enum ReduceKind;
    Value* x = t.input(random_type(t), random_shape(t));
    t.graph.add_output(
        t.graph.add(Reduce{t.one_of({Sum, Mean, Min, Max}), random_axes(t)}, {x}, result_type(t, x->type)));
  });
}

TEST(CpuOperators, Softmax) {
  compare_with_reference(60, kClose, [](Trial& t) {
    Value* x = t.strided_input(random_type(t), random_shape(t));
    t.graph.add_output(t.graph.add(Softmax{t.between(0, 3), t.chance(3), t.one_of({1.0F, 30.0F})}, {x}));
  });
}

TEST(CpuOperators, Norms) {
  compare_with_reference(80, kClose, [](Trial& t) {
    const Shape shape = random_shape(t);
    const auto parameter = [&] {
      return t.chance(4) ? nullptr : t.constant(Float32, t.chance(4) ? Shape{shape[2], 1} : Shape{shape[3]});
    };
    const Normalize op{t.chance() ? Ints{3} : random_axes(t), 1e-2F, !t.chance(3)};
    t.graph.add_output(t.graph.add(op, {t.strided_input(random_type(t), shape), parameter(), parameter()}));
  });
}

TEST(CpuOperators, InstanceNorms) {
  compare_with_reference(20, kClose, [](Trial& t) {
    const Shape shape{t.between(1, 2), t.between(1, 13), t.between(2, 13), t.one_of({8, 19, 32, 300})};
    const auto parameter = [&] { return t.chance(4) ? nullptr : t.constant(Float32, {shape[3]}); };
    const Normalize op{t.chance() ? Ints{1, 2} : Ints{2}, 1e-2F, !t.chance(3)};
    t.graph.add_output(t.graph.add(op, {t.strided_input(random_type(t), shape), parameter(), parameter()}));
  });
}

TEST(CpuOperators, PairsAreZippedAndUnzipped) {
  compare_with_reference(30, {}, [](Trial& t) {
    const int64_t length = t.between(1, 70);
    t.graph.add_output(t.graph.add(Transpose{{0, 2, 1}}, {t.input(Float32, {3, 2, length})}));
    t.graph.add_output(t.graph.add(Transpose{{0, 2, 1}}, {t.input(Float32, {3, length, 2})}));
    Value* start = t.graph.constant(int64s({1}, {t.between(0, 1)}));
    t.graph.add_output(
        t.graph.add(Slice{{1}, {2}}, {t.input(Float32, {3, length + 1}), start, t.graph.constant(int64s({1}, {99}))}));
  });
}

TEST(CpuOperators, Resize) {
  compare_with_reference(60, kClose, [](Trial& t) {
    const Resize op{.axes = t.chance() ? Ints{1, 2} : Ints{2, 3},
                    .interpolation = static_cast<Interpolation>(t.between(0, 2)),
                    .coordinates = static_cast<Coordinates>(t.between(0, 5)),
                    .antialias = t.chance(4)};
    Value* sizes = t.graph.constant(int64s({2}, {t.between(1, 30), t.between(1, 30)}));
    t.graph.add_output(t.graph.add(op, {t.input(random_type(t), random_shape(t)), sizes}));
  });
}

TEST(CpuOperators, Pad) {
  compare_with_reference(80, {}, [](Trial& t) {
    const Pad op{random_axes(t), static_cast<PadMode>(t.between(0, 4))};
    Ints widths(2 * op.axes.size());
    for (int64_t& width : widths) width = t.between(0, 2);
    Value* x = t.strided_input(random_type(t), random_shape(t));
    Value* value = t.chance() ? t.constant(x->type, {}) : nullptr;
    t.graph.add_output(t.graph.add(op, {x, t.graph.constant(int64s({std::ssize(widths)}, widths)), value}));
  });
}

TEST(CpuOperators, ConcatRequantizes) {
  compare_with_reference(20, kClose, [](Trial& t) {
    const Shape shape = random_shape(t);
    const Values parts{t.input(random_type(t), shape), t.strided_input(t.quantized(Int8, 1), shape)};
    t.graph.add_output(t.graph.add(Concat{t.between(0, 3)}, parts, parts[0]->type));
  });
}

TEST(CpuOperators, Gather) {
  compare_with_reference(40, {}, [](Trial& t) {
    const Shape shape = random_shape(t);
    const int64_t axis = t.between(0, 3);
    Ints indices(6);
    for (int64_t& index : indices) index = t.between(-shape[axis], shape[axis] - 1);
    Value* table = t.chance() ? t.constant(random_type(t), shape) : t.strided_input(random_type(t), shape);
    Value* positions = t.input(tensor_of_integers(t.one_of({Int32, Int64}), {2, 3}, indices));
    t.graph.add_output(t.graph.add(Gather{axis}, {table, positions}, t.chance() ? table->type : Float32));
  });
}

TEST(CpuOperators, Attention) {
  compare_with_reference(80, kClose, [](Trial& t) {
    const int64_t batch = t.between(1, 2);
    const int64_t shared = t.between(1, 2);
    const int64_t queries = t.one_of({1, 3, 9, 53});
    const int64_t keys = t.one_of({1, 6, 53, 70});
    const int64_t depth = t.one_of({5, 32});
    Value* q = t.strided_input(Float32, {batch, shared * t.between(1, 3), queries, depth});
    Value* k = t.chance() ? t.input(Float32, {batch, shared, keys, depth})
                          : t.graph.add(Transpose{{0, 1, 3, 2}}, {t.input(Float32, {batch, shared, depth, keys})});
    Values operands{q, k, t.strided_input(Float32, {batch, shared, keys, t.one_of({3, 32, 70})})};
    if (t.chance()) {
      const Shape shape{t.one_of({int64_t{1}, queries}), t.one_of({int64_t{1}, keys, keys})};
      Reals mask(element_count(shape));
      for (double& bias : mask) bias = t.chance(3) ? -HUGE_VAL : 0.25 * static_cast<double>(t.between(-4, 4));
      operands.push_back(t.input(floats(shape, mask)));
    }
    t.graph.add_output(t.graph.add(Attention{0.7F, t.chance(), t.chance()}, operands));
  });
}

TEST(CpuOperators, AttentionWithHiddenKeys) {
  compare_with_reference(150, kClose, [](Trial& t) {
    const int64_t batch = t.between(1, 2);
    const int64_t heads = t.between(1, 2);
    const int64_t queries = t.one_of({1, 3, 53});
    const int64_t keys = t.one_of({1, 6, 53, 70});
    const auto cached = [&] {
      const Tensor cache = random_tensor(t.random, Float32, {t.one_of({int64_t{1}, batch}), 1, keys, 5});
      if (t.chance()) cache.data<float>()[t.between(0, cache.size() - 1)] = NAN;
      return t.input(cache);
    };
    const auto places = [&] { return t.input(int64s({batch}, Ints(batch, t.between(0, keys)))); };
    Values operands{t.input(Float32, {batch, heads, queries, 5}), cached(), cached()};
    operands.resize(Attention::kInputCount);
    if (t.chance(3)) operands[Attention::kBias] = t.input(Float32, {heads, 1, keys});
    if (t.chance()) operands[Attention::kVisible] = t.input(Bool, {t.one_of({int64_t{1}, queries}), keys});
    if (t.chance(3)) operands[Attention::kLengths] = places();
    if (t.chance(3)) operands[Attention::kPositions] = places();
    if (t.chance(4)) operands[Attention::kSinks] = t.input(Float32, {heads});
    const Attention op{.scale = 0.7F,
                       .causal = t.chance(),
                       .zero_masked_rows = t.chance(),
                       .left_window = t.one_of({-1, -1, 0, 9}),
                       .right_window = t.one_of({-1, -1, 2}),
                       .hidden_score = t.one_of({-kInfinity, -kInfinity, -1e4F}),
                       .softcap = t.one_of({0.0F, 0.0F, 1.5F})};
    t.graph.add_output(t.graph.add(op, operands));
  });
}

TEST(CpuOperators, DenormalsSurvive) {
  compare_with_reference(12, kClose, [](Trial& t) {
    Graph& graph = t.graph;
    const int64_t length = t.one_of({3, 37, 40000});
    const auto scaled_up = [&](Value* x) {
      return graph.add(Binary{BinaryKind::Mul}, {x, graph.constant(floats({}, {1e38}))});
    };
    Value* p = t.input(filled(Float32, {2, length}, 0).clone());
    Value* tiny = graph.add(Binary{BinaryKind::Add}, {p, graph.constant(floats({}, {1e-38}))});
    graph.add_output(graph.add(Unary{UnaryKind::Log}, {tiny}));
    graph.add_output(scaled_up(graph.add(Reduce{ReduceKind::Sum, {0}}, {tiny})));
    Value* weights = graph.add(Softmax{0}, {t.input(floats({2, 1}, {0, -88}).broadcast({2, length}).clone())});
    graph.add_output(graph.add(Unary{UnaryKind::Log}, {weights}));
  });
}

TEST(CpuOperators, Rotary) {
  compare_with_reference(20, kClose, [](Trial& t) {
    const int64_t pairs = t.between(1, 20);
    Value* x = t.strided_input(Float32, {2, 3, 5, 2 * pairs + t.between(0, 3)});
    t.graph.add_output(
        t.graph.add(Rotary{t.chance()}, {x, t.input(Float32, {5, pairs}), t.input(Float32, {2, 1, 5, pairs})}));
  });
}

TEST(CpuOperators, AttentionDoesNotTakeNanForMasked) {
  compare_with_reference(4, kClose, [](Trial& t) {
    Value* q = t.input(floats({1, 1, 2, 1}, {NAN, 1}));
    const Shape keys{1, 1, t.one_of({1, 40}), 1};
    t.graph.add_output(
        t.graph.add(Attention{.zero_masked_rows = true}, {q, t.input(Float32, keys), t.input(Float32, keys)}));
  });
}

}  // namespace
}  // namespace ferrule::testing
