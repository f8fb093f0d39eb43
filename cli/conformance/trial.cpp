#include "conformance/trial.h"

#include <numeric>

#include "ferrule/ops/movement.h"

namespace ferrule::cli {

Shape Trial::shape(int64_t least_rank, int64_t most_rank) {
  Shape sizes(between(least_rank, most_rank));
  for (int64_t& size : sizes) size = between(1, 5);
  sizes.back() = channels();
  return sizes;
}

ElementType Trial::quantized(float span) {
  const bool is_signed = chance();
  const auto zero_point = static_cast<int32_t>(between(64, 192) - (is_signed ? 128 : 0));
  return {is_signed ? DataType::Int8 : DataType::UInt8, span / 255, zero_point};
}

ElementType Trial::real_type() { return chance(4) ? quantized() : chance(6) ? DataType::Float16 : DataType::Float32; }

Tensor Trial::tensor(const ElementType& type, const Shape& shape) {
  const DataType stored = type.data_type();
  const bool is_float = stored <= DataType::Float64;
  const int64_t count = stored == DataType::Bool ? 2 : bit_width(stored) == 4 ? 16 : 256;
  const int64_t lowest = stored == DataType::Bool || name_of(stored).starts_with("u") ? 0 : -count / 2;
  std::vector<double> numbers(element_count(shape));
  for (double& number : numbers) {
    number =
        is_float ? static_cast<double>(random_()) * 0x1p-31 - 1 : static_cast<double>(lowest + between(0, count - 1));
  }
  const Tensor result(stored, shape);
  copy(Tensor(DataType::Float64, shape, numbers.data()), result);
  return result.reinterpret(type);
}

Term Trial::input(const ElementType& type, const Shape& shape) {
  return inputs_.emplace_back(builder.input(std::to_string(inputs_.size()), type, shape));
}

Term Trial::input_or_constant(const ElementType& type, const Shape& shape) {
  return chance(3) ? input(type, shape) : constant(type, shape);
}

Term Trial::strided_input(const ElementType& type, const Shape& shape) {
  Shape other = shape;
  const size_t last = shape.size() - 1;
  if (chance(5)) {
    const int64_t start = one_of({1, 4});
    other.back() += start;
    const Slice last_axis{{static_cast<int64_t>(last)}};
    return add(last_axis, {input(type, other), builder.integers({start}), builder.integers({other.back()})});
  }
  if (!chance(4)) return input(type, shape);
  const auto axis = static_cast<size_t>(between(0, static_cast<int64_t>(last)));
  std::swap(other[axis], other[last]);
  return transposed(input(type, other), axis, last);
}

Term Trial::transposed(const Term& x, size_t a, size_t b) {
  Ints order(x.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[a], order[b]);
  return add(Transpose{order}, {x});
}

std::vector<Tensor> Trial::inputs() {
  const int64_t free_size = chance(5) ? 0 : between(1, 9);
  std::vector<Tensor> tensors;
  for (const Term& input : inputs_) {
    Shape shape = input.shape();
    for (int64_t& size : shape) size = size == Axis::kFree ? free_size : size;
    tensors.push_back(tensor(input.type(), shape));
  }
  return tensors;
}

}  // namespace ferrule::cli
