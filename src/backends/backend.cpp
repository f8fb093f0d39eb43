#include "backends/backend.h"

#include <algorithm>

#include "tensor/layout.h"

namespace ferrule {

int64_t row_stride(const Tensor& tensor) {
  if (tensor.rank() == 0) return 1;
  for (size_t axis = tensor.rank() - 1; axis-- > 0;) {
    if (tensor.shape()[axis] > 1) return tensor.strides()[axis];
  }
  return tensor.shape().back();
}

Tensor channels_first(const Tensor& tensor) {
  Ints order = iota(0, std::ssize(tensor.shape()) - 1);
  order.insert(order.begin() + 1, std::ssize(order));
  return tensor.permute(order);
}

Tensor channels_last(const Tensor& tensor) {
  Ints order = iota(0, std::ssize(tensor.shape()));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return tensor.permute(order);
}

bool has_layout(const Tensor& tensor, Layout layout) {
  if (layout == Layout::Planes) return channels_first(tensor).is_contiguous();
  if (layout == Layout::Strided || tensor.is_contiguous()) return true;
  if (layout == Layout::Dense || tensor.rank() == 0) return false;
  const Shape& shape = tensor.shape();
  if (shape.back() > 1 && tensor.strides().back() != 1) return false;
  if (layout == Layout::DenseLastAxis) return true;
  int64_t expected = row_stride(tensor);
  if (expected < shape.back()) return false;
  for (size_t axis = tensor.rank() - 1; axis-- > 0;) {
    if (shape[axis] > 1 && tensor.strides()[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

}  // namespace ferrule
