#include "backends/cpu/comparison.h"
#include "ferrule/ops/signal.h"

namespace ferrule::testing {
namespace {

TEST(CpuFourier, EveryKindOfLength) {
  compare_with_reference(200, {2e-6}, [](Trial& t) {
    const Dft op{t.between(0, 1), t.chance(), t.chance()};
    const int64_t length = t.chance() ? t.between(1, 40) : t.one_of({64, 127, 128, 262, 400, 512, 539});
    Shape shape{t.between(1, 5), t.between(1, 5), t.between(1, 3), t.between(1, 2)};
    shape[op.axis] = t.chance() ? length : t.between(1, 2 * length);
    Value* x = t.input(t.chance(4) ? t.quantized(DataType::Int16, 2) : DataType::Float32, shape);
    t.graph.add_output(t.graph.add(op, {x, t.graph.constant(int64s({1}, {length}))}, DataType::Float32));
  });
}

}  // namespace
}  // namespace ferrule::testing
