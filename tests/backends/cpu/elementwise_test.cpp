#include "ferrule/ops/elementwise.h"

#include <cmath>

#include "backends/cpu/comparison.h"
#include "backends/cpu/cpu_backend.h"
#include "ferrule/ops/movement.h"

namespace ferrule::testing {
namespace {

using enum DataType;

Shape random_shape(Trial& t) {
  Shape shape;
  for (int64_t axes = t.between(0, 3); axes > 0; --axes) shape.push_back(t.one_of({1, 2, 3, 17}));
  shape.push_back(t.one_of({1, 3, 16, 37, 130}));
  return shape;
}

Shape broadcast_from(Trial& t, Shape shape) {
  for (int64_t& size : shape) size = t.chance(3) ? 1 : size;
  while (!shape.empty() && t.chance(4)) shape.erase(0);
  return shape;
}

/// Each result is held to its own magnitude, which `matches` does not do.
TEST(CpuElementwise, FunctionsAreAccurateEverywhere) {
  Reals arguments{0, -0.0, HUGE_VAL, -HUGE_VAL, NAN, 0.5, -0.5, 1.5, 2.5, 88, -87, 1e30, -1e30};
  for (double x = 1e-6; x < 2e7; x *= 1.07) arguments.insert(arguments.end(), {x, -x});
  const Tensor x = floats({std::ssize(arguments)}, arguments);
  arguments = reals(x);
  for (int kind = 0; kind < static_cast<int>(UnaryKind::Not); ++kind) {
    const Unary op{static_cast<UnaryKind>(kind), 0.2F, 0.5F};
    const bool has_flat_tail = op.kind >= UnaryKind::Sigmoid;
    const double floor = has_flat_tail || op.kind == UnaryKind::Sin || op.kind == UnaryKind::Cos ? 3e-7 : 2e-38;
    for (const Isa isa : available_isas()) {
      Graph graph;
      graph.add_output(graph.add(op, {input_like(graph, x)}));
      const Reals results = reals(run_graph(std::move(graph), {x}, {&cpu_backend(isa)}, 1)[0]);
      for (size_t i = 0; i < results.size(); ++i) {
        const auto expected = static_cast<float>(op.apply(arguments[i]));
        // x times a factor that has reached 0 is NaN only by accident.
        if (std::isnan(expected) && arguments[i] == -HUGE_VAL && has_flat_tail) continue;
        const bool is_close = std::isfinite(expected)
                                  ? std::abs(results[i] - expected) <= 1e-6 * std::abs(expected) + floor
                                  : results[i] == expected || (std::isnan(expected) && std::isnan(results[i]));
        ASSERT_TRUE(is_close) << text(op.kind, " of ", arguments[i], " on ", name_of(isa), " is ", results[i], ", not ",
                                      expected);
      }
    }
  }
}

TEST(CpuElementwise, ChainsMatch) {
  compare_with_reference(150, {.tolerance = 1e-5}, [](Trial& t) {
    using enum BinaryKind;
    const Shape shape = random_shape(t);
    Values made{t.strided_input(Float32, shape)};
    for (int64_t count = t.between(1, 12); count > 0; --count) {
      Value* other =
          t.chance(3) ? made[t.between(0, std::ssize(made) - 1)] : t.input(Float32, broadcast_from(t, shape));
      Values operands = t.chance() ? Values{made.back(), other} : Values{other, made.back()};
      if (t.chance(3)) {
        made.push_back(t.graph.add(Unary{t.one_of({UnaryKind::Tanh, UnaryKind::Neg, UnaryKind::Atan})}, {made.back()}));
      } else if (t.chance(6)) {
        operands.insert(operands.begin(), t.input(Bool, broadcast_from(t, shape)));
        made.push_back(t.graph.add(Select{}, operands));
      } else {
        made.push_back(t.graph.add(Binary{t.one_of({Add, Sub, Mul, Min, Max, PRelu})}, operands));
      }
    }
    t.graph.add_output(made.back());
    if (t.chance(3)) t.graph.add_output(made[made.size() / 2]);
  });
}

TEST(CpuElementwise, ShortRowsMatch) {
  compare_with_reference(30, {}, [](Trial& t) {
    const int64_t columns = t.between(1, 63);
    const DataType type = t.one_of({Float32, Float16});
    Value* x =
        t.graph.add(Binary{BinaryKind::Mul}, {t.input(type, {t.between(64, 400), columns}), t.input(type, {columns})});
    t.graph.add_output(t.graph.add(Binary{BinaryKind::Sub}, {t.input(type, {t.chance() ? 1 : columns}), x}));
  });
}

TEST(CpuElementwise, QuantizedArithmeticIsWithinAStep) {
  compare_with_reference(150, {.steps = 1}, [](Trial& t) {
    using enum BinaryKind;
    const DataType usual = t.one_of({Int8, UInt8, Int16, UInt16});
    const auto type = [&](float span) { return t.quantized(t.chance(8) ? Int8 : usual, span); };
    const Shape shape = random_shape(t);
    Values operands{t.strided_input(type(2), shape), t.input(type(3), broadcast_from(t, shape))};
    if (t.chance()) std::swap(operands[0], operands[1]);
    Value* y = t.graph.add(Binary{t.one_of({Add, Sub, Mul, Max})}, operands, type(4));
    t.graph.add_output(t.chance() ? t.graph.add(kRelu, {y}) : y);
  });
}

TEST(CpuElementwise, TablesAndConversionsAreIdentical) {
  compare_with_reference(60, {}, [](Trial& t) {
    const auto bytes = [&] { return t.quantized(t.one_of({Int8, UInt8}), 3); };
    Value* x = t.strided_input(Float32, random_shape(t));
    if (t.chance(3))
      x = t.graph.add(Cast{Float32}, {t.graph.add(Cast{t.quantized(t.one_of({Int16, UInt16}), 1)}, {x})});
    x = t.graph.add(Cast{bytes()}, {x});
    for (int64_t count = t.between(0, 2); count > 0; --count) {
      x = t.chance() ? t.graph.add(Unary{UnaryKind::Sigmoid}, {x}, bytes())
                     : t.graph.add(Binary{BinaryKind::Mul}, {x, t.constant(bytes(), {})}, bytes());
    }
    t.graph.add_output(t.chance() ? x : t.graph.add(Cast{Float32}, {x}));
  });
}

TEST(CpuElementwise, MasksAndIndicesAreIdentical) {
  compare_with_reference(60, {}, [](Trial& t) {
    using enum BinaryKind;
    const DataType type = t.one_of({Int32, Int64, Float32});
    const Shape shape = random_shape(t);
    Value* a = t.input(type, shape);
    Value* b = t.graph.add(Binary{t.one_of({Min, Max, Sub})}, {t.input(type, broadcast_from(t, shape)), a});
    Value* mask = t.graph.add(Binary{t.one_of({Equal, NotEqual, Less, LessEqual})}, {a, b});
    mask = t.graph.add(Binary{t.one_of({And, Or, Xor})},
                       {t.graph.add(Unary{UnaryKind::Not}, {mask}), t.input(Bool, shape)});
    t.graph.add_output(
        t.graph.add(Cast{t.one_of({Float16, Float32, Int32, Bool})}, {t.graph.add(Select{}, {mask, a, b})}));
  });
}

TEST(CpuCopies, TransposesAreIdentical) {
  compare_with_reference(120, {}, [](Trial& t) {
    const Shape shape = random_shape(t);
    Ints order = iota(0, std::ssize(shape));
    std::shuffle(order.begin(), order.end(), t.random);
    const DataType type = t.one_of({Float32, Float32, Int8, Int16, Int64});
    t.graph.add_output(
        t.graph.add(Transpose{order}, {t.chance() ? t.input(type, shape) : t.strided_input(type, shape)}));
  });
}

}  // namespace
}  // namespace ferrule::testing
