#include "quantize/weights/matrix.h"

#include "ops/convolution.h"
#include "ops/product.h"
#include "tensor/elements.h"

namespace ferrule::quantizer {
namespace {

/// From the axes of the weights to those of the matrix.
Ints matrix_order(const Node& product) {
  return move_axis(product.input(kWeights)->rank(), -1, product.as<Conv>() ? 1 : 0);
}

}  // namespace

Matrix Matrix::shape_of(const Node& product) {
  const Shape shape = to_shape(product.input(kWeights)->shape);
  const auto* conv = product.as<Conv>();
  if (!conv) return {shape[1], shape[0]};
  const int64_t columns = element_count(shape) / shape[0];
  return {shape[0], columns, columns / shape.back(), conv->groups};
}

Matrix Matrix::of(const Node& product, const Tensor& weights) {
  Matrix matrix = shape_of(product);
  matrix.values.resize(weights.size());
  read_floats(weights.permute(matrix_order(product)), matrix.values.data());
  return matrix;
}

Tensor as_weights_of(const Node& product, const Tensor& elements) {
  const Ints order = matrix_order(product);
  Shape shape;
  for (const int64_t axis : order) shape.push_back(product.input(kWeights)->shape[axis].number());
  return (elements.shape() == shape ? elements : elements.reshape(shape)).permute(inverse_permutation(order));
}

}  // namespace ferrule::quantizer
