#include "backends/cpu/comparison.h"
#include "ferrule/ops/reshaping.h"
#include "ops/reduction.h"

namespace ferrule::testing {
namespace {

using enum DataType;
constexpr Allowance kClose{.tolerance = 1e-6, .steps = 1};

Shape random_shape(Trial& t) {
  return {t.between(1, 3), t.one_of({1, 5, 38}), t.one_of({2, 7, 19}), t.one_of({1, 3, 16, 70})};
}

TEST(CpuAccumulation, CumSum) {
  compare_with_reference(60, kClose, [](Trial& t) {
    Value* x = t.input(t.one_of<ElementType>({Float32, Float64, Int8, UInt8, Int32, Int64, t.quantized(Int8, 2)}),
                       random_shape(t));
    t.graph.add_output(t.graph.add(CumSum{t.between(0, 3), t.chance(), t.chance()}, {x}));
  });
}

TEST(CpuAccumulation, Reductions) {
  compare_with_reference(200, kClose, [](Trial& t) {
    using enum ReduceKind;
    const DataType type = t.one_of({Float32, Float64, Bool, Int8, UInt8, Int32, Int64});
    Reduce op{type == Float32 ? t.one_of({Product, LogSumExp})
              : type == Bool  ? t.one_of({Min, Max})
                              : t.one_of({Sum, Mean, Product, Min, Max})};
    for (int64_t axis = 0; axis < 4; ++axis) {
      if (t.chance(3)) op.axes.push_back(axis);
    }
    // A long product of small floats is 0.
    t.graph.add_output(t.graph.add(op, {t.input(type, op.kind == Product ? Shape{2, 3, 1, 5} : random_shape(t))}));
  });
}

TEST(CpuAccumulation, Range) {
  compare_with_reference(12, {}, [](Trial& t) {
    const DataType type = t.one_of({Float32, Int32, Int64});
    const double sign = t.one_of({-1, 1});
    const auto number = [&](double value) { return t.input(tensor_of_reals(type, {}, {sign * value})); };
    t.graph.add_output(t.graph.add(Range{}, {number(-7.5), number(999), number(t.one_of({1.0, 3.3}))}));
  });
}

}  // namespace
}  // namespace ferrule::testing
