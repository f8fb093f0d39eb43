#include "backends/cpu/comparison.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"

namespace ferrule::testing {
namespace {

using enum DataType;

TEST(CpuViews, Tile) {
  compare_with_reference(60, {}, [](Trial& t) {
    Shape shape;
    Ints copies;
    for (int64_t axes = t.between(1, 5); axes > 0; --axes) {
      shape.push_back(t.one_of({1, 2, 3, axes == 1 ? 17 : 2}));
      copies.push_back(t.one_of({1, 2, 2, 3}));
    }
    Value* x = t.strided_input(t.one_of<ElementType>({Float32, Int64, Bool, t.quantized(Int16, 2)}), shape);
    t.graph.add_output(t.graph.add(Tile{}, {x, t.graph.constant(int64s({std::ssize(copies)}, copies))}));
  });
}

TEST(CpuViews, ViewsThatRequantise) {
  compare_with_reference(20, {.steps = 1}, [](Trial& t) {
    const int64_t length = t.one_of({1, 5, 67});
    Value* x = t.strided_input(t.quantized(t.one_of({Int8, UInt8, Int16}), 2), {6, 1, 35, length});
    const auto sizes = [&](const Ints& values) { return t.graph.constant(int64s({std::ssize(values)}, values)); };
    const auto add = [&](const Op& op, const Values& inputs) {
      t.graph.add_output(t.graph.add(op, inputs, t.quantized(t.one_of({Int8, UInt8, Int16}), 3)));
    };
    add(Identity{}, {x});
    add(Reshape{}, {x, sizes({-1, 7})});
    add(Squeeze{{1}}, {x});
    add(Unsqueeze{{4}}, {x});
    add(Flatten{2, 4}, {x});
    add(Unflatten{2, {5, 7}}, {x});
    add(Transpose{t.one_of<Ints>({{2, 1, 0, 3}, {3, 0, 2, 1}})}, {x});
    add(Slice{{0, 3}, {2, -1}}, {x, sizes({1, -1}), sizes({6, -99})});
    add(Expand{}, {x, sizes({3, 1, length == 1 ? 9 : 1})});
    add(Tile{}, {x, sizes({1, 2, 1, 3})});
  });
}

}  // namespace
}  // namespace ferrule::testing
