#include "formats/tflite/file/blocks.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/budget.h"
#include "base/fail.h"
#include "formats/tflite/file/tensors.h"
#include "tensor/elements.h"

namespace ferrule::tflite {
namespace {

enum BlockField { kScales, kZeroPoints, kBlockSize, kBlockShape };

Shape read_block_shape(const FlatTable& table, const Shape& shape) {
  require(!shape.empty(), "a scalar has no blocks");
  Shape block(table.integers(kBlockShape));
  if (block.empty()) {
    block = Shape(shape.size(), 1);
    block.back() = table.integer(kBlockSize);
  }
  require(block.size() == shape.size() && std::ranges::min(block) > 0, "blocks of shape ", block, " do not suit shape ",
          shape);
  return block;
}

/// One parameter for each block of each row, from one for each block or from fewer that broadcast.
Reals by_row(const Tensor& given, const Shape& shape, const Shape& block) {
  Shape grid;
  for (size_t axis = 0; axis < shape.size(); ++axis) grid.push_back(ceil_div(shape[axis], block[axis]));
  Shape rows = shape;
  rows.back() = grid.back();
  check_tensor_bytes(static_cast<double>(element_count(rows)) * sizeof(double));
  const Reals values = reals(given.size() == element_count(grid) ? given : given.broadcast(grid));
  if (rows == grid) return values;
  const Shape strides = contiguous_strides(grid);
  Reals repeated;
  for_each_index(rows, [&](Shape index) {
    for (size_t axis = 0; axis + 1 < shape.size(); ++axis) index[axis] /= block[axis];
    repeated.push_back(values[offset_of(index, strides)]);
  });
  return repeated;
}

bool are_whole(const Reals& numbers, double factor) {
  return std::ranges::all_of(numbers,
                             [&](double x) { return std::abs(x) < 1e6 && x * factor == std::round(x * factor); });
}

void recode_as_floats(TensorRecord& tensor, int64_t block, const Reals& scales, const Reals& zero_points) {
  Reals values = reals(elements_of(tensor, nullptr));
  const int64_t length = tensor.shape.back();
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t parameter = i / length * ceil_div(length, block) + i % length / block;
    values[i] = (values[i] - zero_points[parameter]) * scales[parameter];
  }
  tensor.recoded = tensor_of_reals(DataType::Float32, tensor.shape, values);
  tensor.type = DataType::Float32;
}

void recode_doubled(TensorRecord& tensor) {
  Ints values = integers(elements_of(tensor, nullptr));
  for (int64_t& value : values) value *= 2;
  tensor.type = tensor.is_two_bit ? DataType::Int4 : DataType::Int8;
  tensor.recoded = tensor_of_integers(tensor.type, tensor.shape, values);
}

}  // namespace

std::optional<Quantization> read_blocks(const FlatTable& table, TensorRecord& tensor,
                                        std::span<const TensorRecord> tensors) {
  const Shape block = read_block_shape(table, tensor.shape);
  const auto parameters = [&](int field) {
    const int64_t index = table.integer(field);
    require(index >= 0 && index < std::ssize(tensors) && tensors[index].unusable.empty(), "its parameters, tensor ",
            index, ", cannot be read");
    return by_row(elements_of(tensors[index], nullptr), tensor.shape, block);
  };
  const Reals scales = parameters(kScales);
  require(!scales.empty(), "its blocks are empty");
  const Reals zero_points = table.integer(kZeroPoints) < 0 ? Reals(scales.size()) : parameters(kZeroPoints);

  // Centred weights of few bits have a zero point of -0.5. In steps of half the size it is whole.
  const double steps = are_whole(zero_points, 1) ? 1 : 2;
  if (!are_whole(zero_points, steps) || (steps == 2 && bit_width(tensor.type.data_type()) > 4)) {
    recode_as_floats(tensor, block.back(), scales, zero_points);
    return std::nullopt;
  }
  if (steps == 2) recode_doubled(tensor);
  Quantization quantization{.axis = static_cast<int>(block.size()) - 1, .block_size = block.back()};
  for (size_t i = 0; i < scales.size(); ++i) {
    quantization.scales.push_back(static_cast<float>(scales[i] / steps));
    quantization.zero_points.push_back(static_cast<int32_t>(zero_points[i] * steps));
  }
  return quantization;
}

}  // namespace ferrule::tflite
