#include <cmath>

#include "backends/cpu/comparison.h"
#include "ferrule/ops/elementwise.h"
#include "ferrule/ops/quantization.h"

namespace ferrule::testing {
namespace {

using enum DataType;

/// Any of its axes may broadcast.
Shape part_of(Trial& t, Shape shape) {
  for (int64_t& size : shape) size = t.chance(3) ? 1 : size;
  return shape;
}

/// Multiples of a quarter, and some that are not finite.
Value* awkward_floats(Trial& t, const Shape& shape) {
  Reals values(element_count(shape));
  for (double& value : values) {
    value = t.chance(9) ? t.one_of({HUGE_VAL, -HUGE_VAL, std::nan(""), 1e6})
                        : static_cast<double>(t.between(-400, 400)) / 4;
  }
  return t.input(floats(shape, values));
}

TEST(CpuScalarKernels, EveryFunctionOfIntegers) {
  compare_with_reference(16, {}, [](Trial& t) {
    const DataType type = t.one_of({Int8, UInt8, Int32, Int64});
    const Shape shape{3, t.one_of({1, 5, 37})};
    Value* a = t.input(type, part_of(t, shape));
    Value* wide = t.input(type, part_of(t, shape));
    Value* small = t.graph.add(Binary{BinaryKind::Remainder}, {wide, t.graph.constant(filled(type, {}, 5).clone())});
    for (int k = 0; k <= static_cast<int>(BinaryKind::LessEqual); ++k) {
      const Binary op{static_cast<BinaryKind>(k)};
      if (op.kind != BinaryKind::Atan2) t.graph.add_output(t.graph.add(op, {a, t.chance() ? wide : small}));
    }
    using enum UnaryKind;
    for (const UnaryKind kind : {Abs, Neg, Not, Sign, Clamp}) t.graph.add_output(t.graph.add(Unary{kind, 3, 90}, {a}));
  });
}

TEST(CpuScalarKernels, Masks) {
  compare_with_reference(30, {}, [](Trial& t) {
    const Shape shape{3, t.one_of({1, 5, 37})};
    Value* x = awkward_floats(t, part_of(t, shape));
    Value* is_nan = t.graph.add(Unary{UnaryKind::IsNan}, {x});
    using enum BinaryKind;
    Value* mask = t.graph.add(Binary{t.one_of({And, Or, Xor, Min, Max})}, {is_nan, t.input(Bool, part_of(t, shape))});
    t.graph.add_output(t.graph.add(Select{}, {mask, t.input(Float32, part_of(t, shape)), x}));
  });
}

TEST(CpuScalarKernels, Casts) {
  compare_with_reference(2, {}, [](Trial& t) {
    const auto types = {Float64, Float32, Float16, Int8, UInt8, Int16, Int32, Int64, Bool};
    for (const DataType from : types) {
      Value* x = from == Float32 ? awkward_floats(t, {2, 37}) : t.input(from, {2, 37});
      for (const DataType to : types) t.graph.add_output(t.graph.add(Cast{to}, {x}));
    }
  });
}

TEST(CpuScalarKernels, QuantizeWithParametersOfTheRun) {
  compare_with_reference(60, {}, [](Trial& t) {
    const DataType type = t.one_of({Int8, UInt8, Int16, UInt16});
    const Shape shape{t.between(1, 3), t.one_of({1, 7, 130}), t.one_of({1, 5, 67})};
    const Shape grid = t.chance() ? Shape{} : part_of(t, shape);
    Reals scales(element_count(grid));
    for (double& scale : scales) scale = t.one_of({0.5, 0.3, 0.001});
    Values inputs{awkward_floats(t, shape), t.input(floats(grid, scales))};
    if (!t.chance(4)) inputs.push_back(t.input(type, grid));
    t.graph.add_output(t.graph.add(Quantize{type}, inputs));
  });
}

}  // namespace
}  // namespace ferrule::testing
