#include "backends/cpu/comparison.h"
#include "ferrule/ops/elementwise.h"
#include "ops/window_gradients.h"

namespace ferrule::testing {
namespace {

Window random_window(Trial& trial) {
  const auto pair = [&](int64_t lowest, int64_t highest) {
    return Ints{trial.between(lowest, highest), trial.between(lowest, highest)};
  };
  return {pair(1, 2), trial.chance(3) ? pair(1, 2) : Ints(), pair(0, 2), pair(0, 2)};
}

void add_weight_gradient(Trial& trial, const WeightGradient& op, const Shape& input, int64_t outputs) {
  Shape output{input[0], 0, 0, outputs};
  for (const size_t a : {0, 1}) output[a + 1] = op.window.along(a, input[a + 1], op.kernel[a]).output;
  Value* x = trial.input(DataType::Float32, input);
  trial.graph.add_output(trial.graph.add(op, {x, trial.input(DataType::Float32, output)}));
}

TEST(CpuGradients, Weights) {
  compare_with_reference(40, {1e-5}, [](Trial& trial) {
    const bool is_depthwise = trial.chance(4);
    const int64_t groups = is_depthwise ? trial.between(2, 40) : trial.one_of<int64_t>({1, 1, 3});
    const int64_t inputs = is_depthwise ? 1 : trial.between(1, 30);
    const int64_t outputs = is_depthwise ? 1 : trial.between(1, 20);
    const WeightGradient op{{trial.between(1, 3), trial.between(1, 3)}, random_window(trial), groups};
    add_weight_gradient(trial, op, {trial.between(1, 3), trial.between(5, 20), trial.between(5, 20), inputs * groups},
                        outputs * groups);
  });
}

TEST(CpuGradients, WeightsThatOutgrowTheCache) {
  compare_with_reference(1, {1e-5}, [](Trial& trial) { add_weight_gradient(trial, {{3, 3}}, {2, 4, 5, 250}, 270); });
}

TEST(CpuGradients, PoolsWithTies) {
  compare_with_reference(20, {1e-6}, [](Trial& trial) {
    const Pool pool{trial.chance() ? PoolKind::Max : PoolKind::Average, {3, 3}, random_window(trial), trial.chance()};
    Value* x = trial.graph.add(kRelu, {trial.input(DataType::Float32, {3, 9, 8, trial.between(1, 40)})});
    Value* y = trial.graph.add(pool, {x});
    trial.graph.add_output(
        trial.graph.add(PoolGradient{pool}, {x, y, trial.input(DataType::Float32, to_shape(y->shape))}));
  });
}

}  // namespace
}  // namespace ferrule::testing
