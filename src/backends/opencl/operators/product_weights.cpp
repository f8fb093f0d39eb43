#include "operators/product_weights.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "ferrule/ops/convolution.h"
#include "ferrule/ops/matmul.h"

namespace ferrule::opencl {
namespace {

using backend::Arithmetic;

/// What is taken from the stored numbers of a type of 4 or 8 bits to make them signed.
int32_t sign_shift(DataType type) { return type == DataType::UInt8 ? 128 : type == DataType::UInt4 ? 8 : 0; }

/// Whether the kernel can dequantise: the parameters change only from column to column, or in blocks of whole quads.
bool has_kernel_layout(const Node& node, const Quantization& quantization) {
  const size_t rank = node.input(kWeights)->shape.size();
  const auto axis = static_cast<size_t>(quantization.axis);
  if (quantization.per_tensor()) return true;
  if (quantization.block_size == 0) return axis == (node.as<Conv>() ? 0 : rank - 1);
  return node.as<MatMul>() && rank == 2 && axis == 0 && quantization.block_size % 4 == 0;
}

/// Parameters as [blocks, columns]. Those of a ConvTranspose repeat for each group.
template <class Number>
Tensor table_of(DataType type, const std::vector<Number>& numbers, int64_t columns) {
  const int64_t count = std::max<int64_t>(std::ssize(numbers), columns);
  const Tensor table(type, {count / columns, columns});
  for (int64_t k = 0; k < count; ++k) table.data<Number>()[k] = numbers[k % numbers.size()];
  return table;
}

/// As `narrower`, if that changes no number.
Tensor narrowed(const Tensor& table, DataType narrower) {
  Tensor small = converted(table, narrower);
  return std::memcmp(converted(small, table.type()).data(), table.data(), table.byte_size()) == 0 ? small : table;
}

/// Puts each four neighbours along the depth into one element. `numbers` are int16 [slices, depth, columns].
template <class Element>
Tensor pack_quads(const Tensor& numbers, DataType type, int32_t shift) {
  constexpr int kBits = 2 * sizeof(Element);
  const int64_t depth = numbers.shape()[1];
  const int64_t columns = numbers.shape()[2];
  const int64_t quads = ceil_div(depth, 4);
  const Tensor packed(type, {numbers.shape()[0], quads, columns});
  std::memset(packed.data(), 0, packed.byte_size());
  for (int64_t row = 0; row < numbers.shape()[0] * depth; ++row) {
    const int64_t k = row % depth;
    const int16_t* from = numbers.data<int16_t>() + row * columns;
    Element* to = packed.data<Element>() + (row / depth * quads + k / 4) * columns;
    for (int64_t column = 0; column < columns; ++column) {
      to[column] |= (static_cast<uint32_t>(from[column] - shift) & ((1U << kBits) - 1)) << (k % 4 * kBits);
    }
  }
  return packed;
}

/// The term that kernels/product_accumulators.cl leaves to the host.
Tensor dot_offsets(const Tensor& numbers, const Tensor& zero_points, int32_t input_zero_point) {
  const int64_t columns = numbers.shape()[2];
  std::vector<int32_t> offsets(columns);
  for (int64_t k = 0; k < numbers.size(); k += columns) {
    for (int64_t column = 0; column < columns; ++column) {
      offsets[column] -= input_zero_point * (numbers.data<int16_t>()[k + column] - zero_points.data<int32_t>()[column]);
    }
  }
  return tensor_of(DataType::Int32, offsets).clone();
}

/// Keeps the stored numbers, with their zero points and scales beside them.
void pack_quantized(const Device& device, const Node& node, const ElementType& type, PackedProduct& packed) {
  const Quantization& quantization = *type.quantization();
  const Tensor& weights = node.input(kWeights)->constant;
  const Tensor filters = filters_of(node, weights.reinterpret(type.data_type()));
  const size_t split = weights.rank() - 1;
  const int64_t depth = filters.shape()[split - 1];
  const int64_t columns = product(filters.shape(), split, filters.rank());
  const int32_t shift = sign_shift(type.data_type());
  const Tensor zero_points = table_of(DataType::Int32, quantization.zero_points, columns);
  const bool is_real = backend::arithmetic(node) == Arithmetic::Real;

  if (bit_width(type.data_type()) > 8) {
    packed.weights = upload_rows(device, filters, split);
  } else {
    const Tensor numbers =
        converted(filters, DataType::Int16).reshape({filters.size() / depth / columns, depth, columns});
    packed.packed_bits = bit_width(type.data_type());
    const Tensor quads = packed.packed_bits == 4 ? pack_quads<uint16_t>(numbers, DataType::UInt16, shift)
                                                 : pack_quads<uint32_t>(numbers, DataType::Int32, shift);
    Shape shape = filters.shape();
    shape[split - 1] = ceil_div(depth, 4);
    packed.weights = upload_rows(device, quads.reshape(shape), split);
    if (!is_real && device.traits().dot != DotInstruction::None) {
      const Tensor offsets = dot_offsets(numbers, zero_points, signed_zero_point(centered_type(node, kInput)));
      packed.offsets = upload(device, offsets, offsets.type());
    }
  }

  packed.block_quads = quantization.per_tensor() ? 0 : quantization.block_size / 4;
  const std::span shifted(zero_points.data<int32_t>(), static_cast<size_t>(zero_points.size()));
  for (int32_t& zero_point : shifted) zero_point -= shift;
  packed.is_asymmetric = !std::ranges::all_of(shifted, std::logical_not());
  packed.zero_points =
      upload_rows(device, packed.is_asymmetric ? narrowed(zero_points, DataType::Int8) : zero_points.slice(0, 0, 1), 1);
  if (is_real) {
    const Tensor scales = table_of(DataType::Float32, quantization.scales, columns);
    packed.scales = upload_rows(device, narrowed(scales, DataType::Float16), 1);
  }
}

/// Real weights as floats, and integers less their zero points.
Tensor plain_weights(const Node& node, bool halves) {
  const Tensor& weights = node.input(kWeights)->constant;
  if (backend::arithmetic(node) == Arithmetic::Real) {
    if (weights.type() == DataType::Float16 || weights.type() == DataType::BFloat16) return weights;
    const DataType type = halves ? DataType::Float16 : DataType::Float32;
    return weights.type() == type ? weights : converted(weights, type);
  }
  const ElementType centered = centered_type(node, kWeights);
  const bool is_symmetric = std::ranges::all_of(centered.quantization()->zero_points, std::logical_not());
  if (is_symmetric && weights.data_type() == DataType::Int8 && has_narrow_groups(node)) {
    return weights.reinterpret(DataType::Int8);
  }
  return converted(weights.reinterpret(centered), DataType::Int16);
}

}  // namespace

int64_t groups_of(const Node& node) {
  if (const auto* conv = node.as<Conv>()) return conv->groups;
  return node.as<ConvTranspose>() ? node.as<ConvTranspose>()->groups : 1;
}

bool has_narrow_groups(const Node& node) {
  const int64_t groups = groups_of(node);
  const Shape& weights = node.input(kWeights)->shape;
  return groups > 1 && (weights[0] / groups % 4 != 0 || weights.back() % 4 != 0);
}

std::optional<int32_t> zero_point_at(const Node& node, size_t index) {
  if (!node.input(index)) return 0;
  if (!node.input(index)->constant || node.input(index)->constant.size() == 0) return std::nullopt;
  const Tensor numbers = converted(node.input(index)->constant, DataType::Int32);
  const std::span all(numbers.data<int32_t>(), static_cast<size_t>(numbers.size()));
  return std::ranges::count(all, all[0]) == numbers.size() ? std::optional(all[0]) : std::nullopt;
}

ElementType centered_type(const Node& node, size_t operand) {
  const ElementType& type = node.input(operand)->type;
  if (!type.quantization()) {
    return {type.data_type(), 1,
            zero_point_at(node, operand == kInput ? kInputZeroPoint : kWeightZeroPoint).value_or(0)};
  }
  Quantization quantization = *type.quantization();
  std::ranges::fill(quantization.scales, 1.0F);
  return {type.data_type(), std::move(quantization)};
}

int32_t signed_zero_point(const ElementType& type) {
  return type.quantization()->zero_points[0] - sign_shift(type.data_type());
}

Tensor filters_of(const Node& node, const Tensor& weights) {
  if (node.as<MatMul>()) return weights;
  Ints order(weights.rank());
  std::iota(order.begin(), order.end(), 1);
  if (node.as<Conv>()) {
    order.back() = 0;
    return weights.permute(order);
  }
  // From [group, depth, taps..., columns] to [taps..., depth, group, columns].
  Shape shape = weights.shape();
  Shape strides = weights.strides();
  shape[0] /= groups_of(node);
  shape.insert(0, groups_of(node));
  strides.insert(0, shape[1] * strides[0]);
  order.erase(order.begin());
  order.insert(order.end() - 1, {1, 0});
  return weights.as_strided(shape, strides, weights.offset()).permute(order);
}

PackedProduct pack_product(const Device& device, const Node& node, bool halves) {
  PackedProduct packed;
  if (const Tensor& weights = node.input(kWeights)->constant; weights && weights.size() > 0) {
    const bool is_real = backend::arithmetic(node) == Arithmetic::Real;
    const ElementType type = is_real ? weights.type() : centered_type(node, kWeights);
    const bool is_narrow_integer = type.quantization() && !is_float(type) && bit_width(type.data_type()) <= 16;
    if (is_narrow_integer && !has_narrow_groups(node) && has_kernel_layout(node, *type.quantization()) &&
        (is_real || type.quantization()->block_size == 0)) {
      pack_quantized(device, node, type, packed);
    } else {
      packed.weights = upload_rows(device, filters_of(node, plain_weights(node, halves)), weights.rank() - 1);
    }
    if (packed.weights && !has_narrow_groups(node))
      packed.image = device.image_of(packed.weights->buffer, packed.weights->view.data_type());
  }
  if (backend::arithmetic(node) == Arithmetic::Requantized) {
    const auto [bias, multipliers] = backend::requantization(node);
    packed.bias = upload(device, tensor_of(DataType::Int64, bias), DataType::Int64);
    packed.multipliers = upload(device, tensor_of(DataType::Float32, multipliers), DataType::Float32);
  }
  return packed;
}

}  // namespace ferrule::opencl
