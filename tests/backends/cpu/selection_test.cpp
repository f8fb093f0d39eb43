#include "ferrule/ops/selection.h"

#include <cmath>

#include "backends/cpu/comparison.h"
#include "ferrule/ops/suppression.h"
#include "ops/reduction.h"
#include "tensor/types.h"

namespace ferrule::testing {
namespace {

using enum DataType;

/// With many ties, and among floats both zeros, infinities and NaN.
Value* random_values(Trial& t) {
  const auto type = t.one_of<ElementType>(
      {Float32, Float32, Float16, Int16, Int32, Int64, Bool, t.quantized(Int8, 90), t.quantized(UInt8, 90)});
  const Shape shape{t.between(1, 3), t.one_of({1, 5, 301}), t.one_of({1, 2, 37, 70})};
  Reals values(element_count(shape));
  for (double& value : values) {
    value = static_cast<double>(t.between(-40, 40)) / 2;
    if (is_float(type.data_type()) && t.chance(200)) value = t.one_of({-0.0, HUGE_VAL, -HUGE_VAL, std::nan("")});
  }
  return t.input(tensor_of_reals(type, shape, values));
}

void add_outputs(Trial& t, const Op& op, const Values& inputs) {
  for (Value* output : t.graph.add_node(op, inputs)->outputs) t.graph.add_output(output);
}

TEST(CpuSelection, ArgReduce) {
  compare_with_reference(100, {}, [](Trial& t) {
    add_outputs(t, ArgReduce{t.between(0, 2), t.chance(), t.chance()}, {random_values(t)});
  });
}

TEST(CpuSelection, TopK) {
  compare_with_reference(100, {}, [](Trial& t) {
    Value* x = random_values(t);
    const int64_t axis = t.one_of({0, 1, 1, 2});
    const int64_t length = x->shape[axis].number();
    const int64_t k = t.one_of<int64_t>(
        {1, length, t.between(1, length), std::min<int64_t>(length, 40), std::min<int64_t>(length, 5)});
    add_outputs(t, TopK{axis, t.chance()}, {x, t.graph.constant(int64s({1}, {k}))});
  });
}

TEST(CpuSelection, NonZero) {
  compare_with_reference(30, {}, [](Trial& t) { add_outputs(t, NonZero{}, {random_values(t)}); });
}

/// Boxes on a grid meet the thresholds exactly, and scores tie or are not numbers.
TEST(CpuSelection, SuppressionAtItsThresholds) {
  compare_with_reference(30, {}, [](Trial& t) {
    const int64_t count = t.one_of({5, 200});
    Reals corners(4 * count);
    Reals scores(count);
    for (double& corner : corners)
      corner = t.chance(99) ? t.one_of({HUGE_VAL, std::nan("")}) : static_cast<double>(t.between(0, 6));
    for (double& score : scores) score = t.one_of({-1.0, -0.0, 0.0, 0.5, 1.0, HUGE_VAL, std::nan("")});
    const Values inputs{t.input(floats({1, 1, count, 4}, corners)), t.input(floats({1, 1, count}, scores)),
                        t.graph.constant(int64s({1}, {count})), t.input(floats({}, {t.one_of({0.0, 0.5, -HUGE_VAL})})),
                        t.input(floats({}, {t.one_of({0.0, 0.25, 0.5})}))};
    add_outputs(t, NonMaxSuppression{t.one_of({0, 30}), t.chance(), t.chance()}, inputs);
  });
}

TEST(CpuSelection, Suppression) {
  compare_with_reference(60, {}, [](Trial& t) {
    const int64_t batch = t.between(1, 2);
    const int64_t classes = t.one_of({1, 13});
    const int64_t count = t.one_of({1, 9, 1001});
    Values inputs{t.input(Float32, {batch, t.chance() ? 1 : classes, count, 4}),
                  t.input(t.chance() ? ElementType(Float32) : t.quantized(UInt8, 1), {batch, classes, count}),
                  t.graph.constant(int64s({1}, {t.one_of({1, 7, 20, 300})})), t.input(floats({}, {-0.25})),
                  t.graph.constant(floats({}, {0.25}))};
    if (t.chance()) inputs.push_back(t.graph.constant(floats({}, {0.5})));
    add_outputs(t, NonMaxSuppression{t.one_of({0, 30}), t.chance(), t.chance(), t.chance(4)}, inputs);
  });
}

}  // namespace
}  // namespace ferrule::testing
