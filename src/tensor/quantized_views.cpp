#include "tensor/quantized_views.h"

#include "base/arithmetic.h"
#include "base/fail.h"
#include "tensor/layout.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

/// The parameters, as a tensor with no storage: its views say which of them a view of the elements keeps.
Tensor parameter_grid(const ElementType& type, const Shape& shape) {
  return unbound_tensor(DataType::Float32, parameter_shape(*type.quantization(), shape));
}

ElementType with_parameters(const ElementType& type, const Tensor& kept, int64_t axis) {
  const Quantization& source = *type.quantization();
  Quantization result{.axis = static_cast<int>(axis), .block_size = source.block_size};
  result.scales.reserve(kept.size());
  result.zero_points.reserve(kept.size());
  for_each_index(kept.shape(), [&](const Shape& index) {
    const int64_t position = kept.offset() + offset_of(index, kept.strides());
    result.scales.push_back(source.scales[position]);
    result.zero_points.push_back(source.zero_points[position]);
  });
  return {type.data_type(), std::move(result)};
}

ElementType with_axis(const ElementType& type, size_t axis) {
  Quantization result = *type.quantization();
  result.axis = static_cast<int>(axis);
  return {type.data_type(), std::move(result)};
}

}  // namespace

ElementType permuted_type(const ElementType& type, const Shape& shape, std::span<const int64_t> order) {
  return with_parameters(type, parameter_grid(type, shape).permute(order),
                         inverse_permutation(order)[type.quantization()->axis]);
}

ElementType sliced_type(const ElementType& type, const Shape& shape, size_t axis, int64_t start, int64_t count,
                        int64_t step) {
  const Quantization& quantization = *type.quantization();
  const int64_t block = quantization.block_size;
  const bool along_parameters = axis == static_cast<size_t>(quantization.axis);
  if (block == 0 && !along_parameters) return type;
  if (block > 0 && along_parameters) {
    if (step != 1 || start % block != 0) fail_at_limit("cannot slice within the blocks of a quantised tensor");
    start /= block;
    count = ceil_div(count, block);
  }
  return with_parameters(type, parameter_grid(type, shape).slice(axis, start, count, step), quantization.axis);
}

ElementType broadcast_type(const ElementType& type, size_t added_axes) {
  if (type.quantization()->block_size != 0) fail_at_limit("cannot broadcast a tensor that is quantised in blocks");
  return with_axis(type, type.quantization()->axis + added_axes);
}

ElementType reshaped_type(const ElementType& type, const Shape& shape, const Shape& new_shape) {
  const AxisSplit split(shape, type.quantization()->axis);
  for (size_t axis = 0; axis < new_shape.size(); ++axis) {
    if (new_shape[axis] == split.length && product(new_shape, 0, axis) == split.outer) return with_axis(type, axis);
  }
  fail_at_limit("cannot reshape ", shape, " to ", new_shape, ": the axis that the scales run along would be lost");
}

}  // namespace ferrule
