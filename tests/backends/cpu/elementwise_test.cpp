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

Reals results_of(const Op& op, const Tensors& inputs, Isa isa) {
  Graph graph;
  Values operands;
  for (const Tensor& input : inputs) operands.push_back(input_like(graph, input));
  graph.add_output(graph.add(op, operands));
  return reals(run_graph(std::move(graph), inputs, {&cpu_backend(isa)}, 1)[0]);
}

bool is_close(double result, double expected, double tolerance, double floor) {
  if (!std::isfinite(expected)) return result == expected || (std::isnan(expected) && std::isnan(result));
  return std::abs(result - expected) <= tolerance * std::abs(expected) + floor;
}

/// Each result is held to its own magnitude, which `matches` does not do.
TEST(CpuElementwise, FunctionsAreAccurateEverywhere) {
  Reals arguments{0,      -0.0, HUGE_VAL, -HUGE_VAL, NAN, 0.5,  -0.5,      1,         -1,   1.0001,
                  0.9999, 1.5,  2.5,      88,        -87, 89.3, 1.5707964, 3.1415927, 1e30, -1e30};
  for (double x = 1e-6; x < 2e7; x *= 1.07) arguments.insert(arguments.end(), {x, -x});
  const Tensor x = floats({std::ssize(arguments)}, arguments);
  arguments = reals(x);
  for (int kind = 0; kind < static_cast<int>(UnaryKind::Not); ++kind) {
    const Unary op{static_cast<UnaryKind>(kind), 0.2F, 0.5F};
    const bool has_flat_tail = op.kind >= UnaryKind::Sigmoid;
    const double floor = has_flat_tail || op.kind == UnaryKind::Sin || op.kind == UnaryKind::Cos ? 3e-7 : 2e-38;
    for (const Isa isa : available_isas()) {
      const Reals results = results_of(op, {x}, isa);
      for (size_t i = 0; i < results.size(); ++i) {
        const auto expected = static_cast<float>(op.apply(arguments[i]));
        // x times a factor that has reached 0 is NaN only by accident.
        if (std::isnan(expected) && arguments[i] == -HUGE_VAL && has_flat_tail) continue;
        ASSERT_TRUE(is_close(results[i], expected, 1e-6, floor))
            << text(op.kind, " of ", arguments[i], " on ", name_of(isa), " is ", results[i], ", not ", expected);
      }
    }
  }
}

TEST(CpuElementwise, FunctionsOfDoublesAreAccurateEverywhere) {
  Reals arguments{0, -0.0, HUGE_VAL, -HUGE_VAL, NAN, 1, 709.7, 710, -745, 1e300, -1e300, 1e-310};
  for (double x = 1e-12; x < 1e7; x *= 1.03) arguments.insert(arguments.end(), {x, -x});
  for (int kind = 0; kind < static_cast<int>(UnaryKind::Not); ++kind) {
    const Unary op{static_cast<UnaryKind>(kind), 0.2F, 0.5F};
    for (const Isa isa : available_isas()) {
      const Reals results = results_of(op, {tensor_of_reals(Float64, {std::ssize(arguments)}, arguments)}, isa);
      for (size_t i = 0; i < results.size(); ++i) {
        ASSERT_TRUE(is_close(results[i], op.apply(arguments[i]), 1e-15, 1e-323))
            << text(op.kind, " of ", arguments[i], " on ", name_of(isa));
      }
    }
  }
}

TEST(CpuElementwise, PowersAndAnglesAreAccurateEverywhere) {
  Reals values{0, -0.0, HUGE_VAL, -HUGE_VAL, NAN, 1, -1, 2, -3, 1e-40, 3e38};
  for (double x = 1e-3; x < 200; x *= 1.4) values.insert(values.end(), {x, -x});
  const Tensor column = floats({std::ssize(values), 1}, values);
  values = reals(column);
  for (const Binary op : {Binary{BinaryKind::Pow}, Binary{BinaryKind::Atan2}}) {
    for (const Isa isa : available_isas()) {
      const Reals results = results_of(op, {column, column.reshape({column.size()})}, isa);
      for (size_t i = 0; i < results.size(); ++i) {
        const auto [a, b] = std::pair(values[i / values.size()], values[i % values.size()]);
        ASSERT_TRUE(is_close(results[i], static_cast<float>(op.apply(a, b)), 1e-6, 2e-38))
            << text(op.kind, " of ", a, " and ", b, " on ", name_of(isa));
      }
    }
  }
}

TEST(CpuElementwise, WideArithmeticIsIdentical) {
  compare_with_reference(40, {}, [](Trial& t) {
    const DataType type = t.one_of({Int32, Int64, Float64});
    const auto operand = [&](const Shape& shape) {
      Reals values(element_count(shape));
      const double lowest = type == Int32 ? -0x1p31 : -0x1p63;
      for (double& value : values) {
        value = t.chance(9) ? t.one_of({0.0, -1.0, lowest, 0x1p31 - 1, -0x1p30, type == Float64 ? NAN : 0x1p30})
                            : static_cast<double>(t.between(-999, 999));
      }
      return t.input(tensor_of_reals(type, shape, values));
    };
    const Shape shape = random_shape(t);
    Values operands{operand(shape), operand(broadcast_from(t, shape))};
    if (t.chance()) std::swap(operands[0], operands[1]);
    using enum BinaryKind;
    for (const BinaryKind kind : {Add, Sub, Mul, Div, Min, Max, Mod, Less})
      t.graph.add_output(t.graph.add(Binary{kind}, operands));
  });
}

TEST(CpuElementwise, ShortRowsWithANumberEachMatch) {
  compare_with_reference(40, {.steps = 1}, [](Trial& t) {
    const auto type = t.one_of<ElementType>({Float32, Float16, Int64, t.quantized(Int8, 2), t.quantized(UInt8, 2)});
    const int64_t rows = t.between(64, 900);
    const Values operands{t.input(type, {rows, t.between(2, 70)}), t.input(type, {rows, 1})};
    t.graph.add_output(t.graph.add(Binary{t.one_of({BinaryKind::Sub, BinaryKind::Max})}, operands));
  });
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

TEST(CpuCopies, MatricesOfEveryShapeAreTransposed) {
  compare_with_reference(200, {}, [](Trial& t) {
    Shape shape{t.between(1, 19), t.one_of({5, 8, 16, 33, 131, 270})};
    if (t.chance()) std::swap(shape[0], shape[1]);
    t.graph.add_output(t.graph.add(Transpose{{1, 0}}, {t.input(t.one_of({Float32, Int8, Int8, Int16, Int64}), shape)}));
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
