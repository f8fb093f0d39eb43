#include "backends/cpu/conv/node_shapes.h"

#include "ferrule/ops/matmul.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "tensor/elements.h"

namespace ferrule::cpu {

const Window* window_of(const Node& node) {
  if (const auto* conv = node.as<Conv>()) return &conv->window;
  if (const auto* transposed = node.as<ConvTranspose>()) return &transposed->window;
  return node.as<Pool>() ? &node.as<Pool>()->window : nullptr;
}

size_t channel_axis(const Node& node) { return node.as<Conv>() ? 0 : node.input(kWeights)->rank() - 1; }

int64_t kernel_size(const Node& node, size_t axis) {
  return node.as<Pool>() ? node.as<Pool>()->kernel[axis] : node.input(kWeights)->shape[axis + 1].number();
}

std::optional<size_t> lone_axis(const Node& node) {
  if (node.input(0)->rank() == 3) return 0;
  for (const size_t idle : {1, 0}) {
    const Window& window = *window_of(node);
    const bool is_unit = node.input(0)->shape[idle + 1] == 1 && node.output()->shape[idle + 1] == 1;
    if (is_unit && kernel_size(node, idle) == 1 && window.pad_begin(idle) == 0 && !node.as<ConvTranspose>())
      return 1 - idle;
  }
  return std::nullopt;
}

FilterShape filter_shape(const Node& node) {
  const Shape weights = to_shape(node.input(kWeights)->shape);
  const Window* window = window_of(node);
  if (!window) return {1, weights[weights.size() - 2], weights.back(), 1, 1, 1, 1, true};
  const auto* conv = node.as<Conv>();
  const int64_t groups = conv ? conv->groups : node.as<ConvTranspose>()->groups;
  FilterShape shape{groups, conv ? weights.back() : weights[0] / groups, conv ? weights[0] / groups : weights.back()};
  const std::optional<size_t> lone = lone_axis(node);
  shape.height = kernel_size(node, lone.value_or(0));
  shape.y_dilation = window->dilation(lone.value_or(0));
  shape.width = lone ? 1 : kernel_size(node, 1);
  shape.x_dilation = lone ? 1 : window->dilation(1);
  shape.is_one_column = lone.has_value();
  return shape;
}

Tensor by_output_channel(const Node& node, const ProductKind& kind, const Tensor& given) {
  const Shape& shape = given.shape();
  const size_t rank = shape.size();
  Tensor weights = kind.is_real() ? given : given.reinterpret(given.data_type());
  if (node.as<Conv>()) return weights;
  if (node.as<MatMul>()) {
    const Tensor matrix = rank == 2 ? weights : weights.reshape({shape[rank - 2], shape.back()});
    return matrix.permute(Shape{1, 0});
  }
  // From [groups * inputs, taps..., outputs] to [groups, outputs, taps, inputs].
  const int64_t groups = node.as<ConvTranspose>()->groups;
  if (!is_uniform(weights.type())) weights = converted(weights, DataType::Float32);
  return weights.reshape({groups, shape[0] / groups, product(shape, 1, rank - 1), shape.back()})
      .permute(Shape{0, 3, 2, 1});
}

bool has_winograd_window(const Node& node, int64_t taps) {
  const auto* conv = node.as<Conv>();
  const auto fits = [&](size_t axis) {
    return kernel_size(node, axis) == taps && conv->window.stride(axis) == 1 && conv->window.dilation(axis) == 1;
  };
  return conv && conv->groups == 1 && node.input(0)->rank() == 4 && fits(0) && fits(1);
}

bool has_constant_filters(const Node& node) {
  const auto is_constant = [](const Value* value) { return !value || value->data; };
  return is_constant(node.input(kWeights)) && is_constant(node.input(kBias)) &&
         is_constant(node.input(kWeightZeroPoint));
}

}  // namespace ferrule::cpu
