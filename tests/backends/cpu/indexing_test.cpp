#include "ferrule/ops/indexing.h"

#include "backends/cpu/comparison.h"

namespace ferrule::testing {
namespace {

using enum DataType;

Shape random_shape(Trial& t) {
  return {t.between(1, 3), t.one_of({1, 5, 38}), t.one_of({2, 7, 19}), t.one_of({1, 3, 16})};
}

ElementType any_type(Trial& t) { return t.one_of<ElementType>({Float32, Float16, Int64, Bool, t.quantized(Int8, 2)}); }

/// Each run of indices has one for each of `sizes`.
Value* random_indices(Trial& t, const Shape& shape, const Shape& sizes) {
  Ints indices(element_count(shape));
  for (size_t i = 0; i < indices.size(); ++i)
    indices[i] = t.between(-sizes[i % sizes.size()], sizes[i % sizes.size()] - 1);
  return t.input(tensor_of_integers(t.one_of({Int32, Int64}), shape, indices));
}

Value* element_indices(Trial& t, Shape shape, int64_t axis) {
  const int64_t length = shape[axis];
  for (int64_t& size : shape) size = t.chance(4) ? t.between(1, size) : size;
  shape[axis] = t.between(1, 30);
  return random_indices(t, shape, {length});
}

Value* row_indices(Trial& t, const Shape& x, int64_t batch_axes) {
  const Shape sizes(x.begin() + batch_axes, x.begin() + t.between(batch_axes + 1, 4));
  Shape shape(x.begin(), x.begin() + batch_axes);
  for (int64_t axes = t.between(0, 2); axes > 0; --axes) shape.push_back(t.between(1, 30));
  shape.push_back(std::ssize(sizes));
  return random_indices(t, shape, sizes);
}

TEST(CpuIndexing, Gathers) {
  compare_with_reference(80, {}, [](Trial& t) {
    const Shape shape = random_shape(t);
    Value* x = t.input(any_type(t), shape);
    const int64_t axis = t.between(0, 3);
    t.graph.add_output(t.graph.add(GatherElements{axis}, {x, element_indices(t, shape, axis)}));
    t.graph.add_output(t.graph.add(GatherNd{axis % 3}, {x, row_indices(t, shape, axis % 3)}));
    Shape batched(shape.begin(), shape.begin() + axis);
    if (t.chance()) batched.push_back(t.between(1, 9));
    t.graph.add_output(t.graph.add(Gather{axis, axis}, {x, random_indices(t, batched, {shape[axis]})}));
  });
}

TEST(CpuIndexing, Scatters) {
  compare_with_reference(120, {1e-5}, [](Trial& t) {
    using enum ScatterMode;
    const ScatterMode mode = t.one_of({Replace, Replace, Add, Mul, Min, Max});
    const ElementType type = mode == Replace ? any_type(t) : t.one_of({Float32, Int32, Int64});
    const Shape shape = random_shape(t);
    Value* x = t.strided_input(type, shape);
    const int64_t axis = t.between(0, 3);
    // The middle one of three may work in place.
    for (int k = 0; k < 3; ++k) {
      const bool by_element = t.chance();
      Value* indices = by_element ? element_indices(t, shape, axis) : row_indices(t, shape, 0);
      Shape updates = to_shape(indices->shape);
      if (!by_element) {
        const auto depth = static_cast<size_t>(updates.back());
        updates.erase(updates.size() - 1);
        for (size_t a = depth; a < shape.size(); ++a) updates.push_back(shape[a]);
      }
      x = t.graph.add(by_element ? Op(ScatterElements{axis, mode}) : Op(ScatterNd{mode}),
                      {x, indices, t.input(type, updates)});
    }
    t.graph.add_output(x);
  });
}

TEST(CpuIndexing, AnIndexMustFit) {
  for (const int64_t index : {-4, 3}) {
    Trial t(0);
    t.graph.add_output(
        t.graph.add(ScatterNd{}, {t.input(Float32, {3}), t.input(int64s({1, 1}, {index})), t.input(Float32, {1})}));
    const std::string error = error_of([&] { run_graph(std::move(t.graph), t.inputs, {.backends = {"cpu"}}); });
    EXPECT_NE(error.find("is out of range for an axis of size 3"), std::string::npos) << error;
  }
}

}  // namespace
}  // namespace ferrule::testing
