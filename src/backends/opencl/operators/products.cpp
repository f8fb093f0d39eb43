// Convolutions and matrix products: what is supported, how weights are packed, and how a node becomes a Product.

#include <algorithm>
#include <numeric>

#include "ferrule/ops/convolution.h"
#include "ferrule/ops/matmul.h"
#include "operators/product_launch.h"

namespace ferrule::opencl {
namespace {

using backend::Arithmetic;

enum : size_t { kInput, kWeights, kBias, kInputZeroPoint, kWeightZeroPoint };

/// The most products of two centred bytes that an int32 can add up.
constexpr int64_t kLongestIntegerSum = INT32_MAX / (255 * 255);

int64_t groups_of(const Node& node) {
  if (const auto* conv = node.as<Conv>()) return conv->groups;
  return node.as<ConvTranspose>() ? node.as<ConvTranspose>()->groups : 1;
}

/// The one number that an optional input of zero points holds; none if it holds several, or is not known.
std::optional<int32_t> zero_point_at(const Node& node, size_t index) {
  if (!node.input(index)) return 0;
  if (!node.input(index)->constant || node.input(index)->constant.size() == 0) return std::nullopt;
  const Tensor numbers = converted(node.input(index)->constant, DataType::Int32);
  const std::span all(numbers.data<int32_t>(), static_cast<size_t>(numbers.size()));
  return std::ranges::count(all, all[0]) == numbers.size() ? std::optional(all[0]) : std::nullopt;
}

/// A type whose real values are those of an integer operand, less its zero points.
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

/// The weights with their axes as [rows..., columns...], where the rows are [tap, depth].
struct Filters {
  Tensor view;
  size_t split;
};

Filters filters_of(const Node& node, const Tensor& weights) {
  const size_t rank = weights.rank();
  if (node.as<MatMul>()) return {weights, rank - 1};
  Ints order(rank);
  std::iota(order.begin(), order.end(), 1);
  if (node.as<Conv>()) {
    order.back() = 0;
    return {weights.permute(order), rank - 1};
  }
  // From [group, depth, taps..., columns] to [taps..., depth, group, columns].
  Shape shape = weights.shape();
  Shape strides = weights.strides();
  shape[0] /= groups_of(node);
  shape.insert(0, groups_of(node));
  strides.insert(0, shape[1] * strides[0]);
  order.erase(order.begin());
  order.insert(order.end() - 1, {1, 0});
  return {weights.as_strided(shape, strides, weights.offset()).permute(order), rank - 1};
}

/// Real weights as floats, and integers less their zero points.
Tensor plain_weights(const Node& node, bool halves) {
  const Tensor& weights = node.input(kWeights)->constant;
  if (backend::arithmetic(node) == Arithmetic::Real) {
    const DataType type = halves || weights.type() == DataType::Float16 ? DataType::Float16 : DataType::Float32;
    return weights.type() == type ? weights : converted(weights, type);
  }
  const ElementType centered = centered_type(node, kWeights);
  const bool is_symmetric = std::ranges::all_of(centered.quantization()->zero_points, std::logical_not());
  if (is_symmetric && weights.data_type() == DataType::Int8) return weights.reinterpret(DataType::Int8);
  return converted(weights.reinterpret(centered), DataType::Int16);
}

/// Matrices whose rows can be loaded four columns at a time.
Place with_aligned_rows(CommandWriter& commands, const Place& w) {
  if (w.shape().back() == 1 || w.view.strides().back() == 1) return w;
  Place copy = commands.padded_temporary(w.type(), w.shape());
  commands.copy(w, copy);
  return copy;
}

void shape_as_matrices(Product& product, Shape result) {
  const auto batch_of = [](const Shape& shape) { return opencl::product(shape, 0, shape.size() - 2); };
  const auto across_batch = [&](const Place& place) {
    Shape shape = result;
    std::copy_n(place.shape().end() - 2, 2, shape.end() - 2);
    return place.broadcast(shape);
  };
  product.batched = batch_of(product.w.shape()) > 1;
  product.x = across_batch(product.x);
  if (product.batched) product.w = across_batch(product.w);
  product.w_split = product.w.view.rank() - 1;
  product.images = product.batched ? batch_of(result) : 1;
  product.drop_window();
}

void shape_as_convolution(Product& product, const Node& node) {
  product.window = Window2d::of(node);
  product.transposed = node.as<ConvTranspose>();
  product.groups = groups_of(node);
  const auto is_pointwise = [](const backend::Slide& slide) {
    return slide.kernel == 1 && slide.stride == 1 && slide.pad_begin == 0 && slide.input == slide.output;
  };
  if (is_pointwise(product.window.down) && is_pointwise(product.window.across)) return product.drop_window();
  product.images = node.output().shape[0];
}

}  // namespace

bool is_product(const Node& node) { return node.as<Conv>() || node.as<ConvTranspose>() || node.as<MatMul>(); }

double summed_terms(const Node& node) {
  const Shape& weights = node.input(kWeights)->shape;
  if (node.as<MatMul>()) return typical_count({weights[weights.size() - 2]});
  return typical_count(weights) / std::max(typical_count({node.output().shape.back()}), 1.0);
}

std::string product_refusal(const Node& node) {
  if (!node.as<MatMul>()) {
    const Window& window = node.as<Conv>() ? node.as<Conv>()->window : node.as<ConvTranspose>()->window;
    if (std::string refusal = window_refusal(node, window); !refusal.empty()) return refusal;
  }
  const Value& x = *node.input(kInput);
  const Value& weights = *node.input(kWeights);
  const Value* bias = node.input(kBias);
  const Arithmetic arithmetic = backend::arithmetic(node);
  if (arithmetic == Arithmetic::Real) {
    const bool counts_units = bias && !is_real(bias->type) && x.type.quantization();
    return counts_units || node.input(kWeightZeroPoint) ? "it mixes plain integers with real numbers" : "";
  }
  if (bit_width(x.type.data_type()) != 8 || bit_width(weights.type.data_type()) > 8 || x.constant) {
    return "its integer products take an 8-bit input and weights of up to 8 bits";
  }
  const size_t first_summed_axis = node.as<MatMul>() ? weights.shape.size() - 2 : 0;
  if (std::count(weights.shape.begin() + first_summed_axis, weights.shape.end(), Axis::kFree) > 0 ||
      summed_terms(node) > kLongestIntegerSum) {
    return "the sums might not fit 32 bits";
  }
  if (arithmetic == Arithmetic::Requantized) return bias && !bias->constant ? "the bias is no constant" : "";
  if (node.output().type != DataType::Int32 || (bias && bias->type != DataType::Int32)) return "the sums are not int32";
  for (const size_t index : {kInputZeroPoint, kWeightZeroPoint}) {
    const bool is_byte = !node.input(index) || bit_width(node.input(index)->type.data_type()) <= 8;
    if (!is_byte || !zero_point_at(node, index)) return "a zero point is not one constant byte";
  }
  return {};
}

PackedProduct pack_product(const Device& device, const Node& node, bool halves) {
  PackedProduct packed;
  if (const Tensor& weights = node.input(kWeights)->constant; weights && weights.size() > 0) {
    const auto [view, split] = filters_of(node, plain_weights(node, halves));
    packed.weights = upload_rows(device, view, split);
  }
  if (backend::arithmetic(node) == Arithmetic::Requantized) {
    const auto [bias, multipliers] = backend::requantization(node);
    packed.bias = upload(device, tensor_of(DataType::Int64, bias), DataType::Int64);
    packed.multipliers = upload(device, tensor_of(DataType::Float32, multipliers), DataType::Float32);
  }
  return packed;
}

void write_product(CommandWriter& commands, const Node& node, const Epilogue& epilogue) {
  const PackedProduct& packed = commands.packed(node);
  Product product{.arithmetic = backend::arithmetic(node)};
  const auto operand = [&](size_t index) {
    const Place place = commands.place(*node.input(index));
    return product.arithmetic == Arithmetic::Real ? place : place.as(centered_type(node, index));
  };
  product.x = operand(kInput);
  product.w_split = node.input(kWeights)->shape.size() - 1;
  if (packed.weights) {
    product.w = commands.constant(*packed.weights);
  } else if (const Place w = operand(kWeights); node.as<MatMul>()) {
    product.w = with_aligned_rows(commands, w);
  } else {
    product.w = commands.dense(w.with(filters_of(node, w.view).view));
  }
  if (packed.bias && packed.multipliers) {
    product.bias = commands.constant(*packed.bias);
    product.multipliers = commands.constant(*packed.multipliers);
  } else if (node.input(kBias)) {
    product.bias = commands.place(*node.input(kBias));
  }
  if (node.as<MatMul>()) {
    shape_as_matrices(product, node.output().shape);
  } else {
    shape_as_convolution(product, node);
  }
  launch_product(commands, product, epilogue);
}

void write_batched_product(CommandWriter& commands, const Place& x, const Place& w, const Epilogue& epilogue) {
  const size_t rank = w.view.rank();
  Product batch{.x = x,
                .w = with_aligned_rows(commands, w),
                .w_split = rank - 1,
                .images = product(w.shape(), 0, rank - 2),
                .batched = true};
  batch.drop_window();
  launch_product(commands, batch, epilogue);
}

}  // namespace ferrule::opencl
