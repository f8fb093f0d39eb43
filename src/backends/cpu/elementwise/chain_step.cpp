#include "backends/cpu/elementwise/chain.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/walk.h"

namespace ferrule::cpu {

Step plan_chain(const Chain& chain, const Planning& planning) {
  const Tensor& out = planning.outputs[0];
  const size_t count = planning.inputs.size();
  Shape shape = out.shape();
  // The output's come last.
  std::vector<Shape> strides;
  strides.reserve(count + 1);
  for (const Tensor& input : planning.inputs) strides.push_back(broadcast_strides(input, out.rank()));
  strides.push_back(byte_strides(out));
  merge_axes(shape, strides);

  // Along a row, kernels take elements that are neighbours or that repeat, and not all of them repeating.
  const auto is_dense = [&](size_t k) {
    return strides[k].back() == size_of((k < count ? planning.inputs[k] : out).type());
  };
  bool has_rows = is_dense(count);
  for (size_t k = 0; k < count; ++k) has_rows &= is_dense(k) || strides[k].back() == 0;
  has_rows &= std::any_of(strides.begin(), strides.end() - 1, [](const Shape& input) { return input.back() != 0; });
  if (!has_rows) {
    shape.push_back(1);
    for (Shape& list : strides) list.push_back(1);
  }
  if (shape.size() == 1) {
    shape.insert(0, 1);
    for (Shape& list : strides) list.insert(0, 0);
  }

  const double cycles = static_cast<double>(out.size()) * chain.cycles_per_element();
  const Blocks blocks(shape, useful_threads(planning.threads, cycles));
  const size_t row_axis = shape.size() - 2;
  return {[&chain, blocks, row_axis, strides = std::move(strides)](const Call& call) {
    blocks.for_each([&](const Shape& first, int64_t rows, int64_t columns) {
      std::array<MapInput, Chain::kMostInputs> inputs;
      for (size_t k = 0; k + 1 < strides.size(); ++k) {
        inputs[k] = {call.input(k) + offset_of(first, strides[k]), strides[k][row_axis], strides[k].back() == 0};
      }
      const Shape& target = strides.back();
      chain.run(inputs.data(), {call.output() + offset_of(first, target), target[row_axis]}, rows, columns);
    });
  }};
}

}  // namespace ferrule::cpu
