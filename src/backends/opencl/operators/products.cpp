// Convolutions and matrix products: what is supported, and how a node becomes a Product.

#include <algorithm>

#include "ferrule/ops/convolution.h"
#include "ferrule/ops/matmul.h"
#include "operators/product_launch.h"
#include "operators/product_weights.h"

namespace ferrule::opencl {
namespace {

using backend::Arithmetic;

/// The most products of two centred bytes that an int32 can add up.
constexpr int64_t kLongestIntegerSum = INT32_MAX / (255 * 255);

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

void write_product(CommandWriter& commands, const Node& node, const Epilogue& epilogue) {
  const PackedProduct& packed = commands.packed(node);
  Product product{.arithmetic = backend::arithmetic(node), .packed = &packed};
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
    product.w = commands.dense(w.with(filters_of(node, w.view)));
  }
  const auto table = [&](const std::optional<Constant>& part) { return part ? commands.constant(*part) : Place(); };
  product.zero_points = table(packed.zero_points);
  product.scales = table(packed.scales);
  product.offsets = table(packed.offsets);
  product.multipliers = table(packed.multipliers);
  product.bias = !packed.bias && node.input(kBias) ? commands.place(*node.input(kBias)) : table(packed.bias);
  if (node.as<MatMul>()) {
    shape_as_matrices(product, node.output().shape);
  } else {
    shape_as_convolution(product, node);
  }
  launch_product(commands, product, has_narrow_groups(node), epilogue);
}

}  // namespace ferrule::opencl
