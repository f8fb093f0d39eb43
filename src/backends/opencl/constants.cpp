#include "constants.h"

#include <cstring>

#include "operators/product_weights.h"

namespace ferrule::opencl {
namespace {

/// Uploads `tensor`, laid out with these strides in a buffer of `count` elements.
Constant upload_as(const Device& device, const Tensor& tensor, const ElementType& type, const Shape& strides,
                   int64_t count) {
  const Tensor padded(type, {round_up(count + 3, 4)});
  std::memset(padded.data(), 0, padded.byte_size());
  copy(tensor, padded.as_strided(tensor.shape(), strides, 0));
  return {device.upload(padded.data(), padded.byte_size()),
          Tensor(type, {}, nullptr).as_strided(tensor.shape(), strides, 0)};
}

}  // namespace

Constant upload(const Device& device, const Tensor& tensor, const ElementType& type) {
  Tensor distinct = tensor;
  for (size_t axis = 0; axis < tensor.rank() && !tensor.type().quantization(); ++axis) {
    if (tensor.strides()[axis] == 0) distinct = distinct.slice(axis, 0, 1);
  }
  const Tensor dense(type, distinct.shape(), nullptr);
  Constant constant = upload_as(device, distinct, type, dense.strides(), dense.size());
  constant.view = constant.view.broadcast(tensor.shape());
  return constant;
}

Constant upload_rows(const Device& device, const Tensor& tensor, size_t split) {
  Shape strides(tensor.rank());
  int64_t count = 1;
  for (size_t axis = tensor.rank(); axis-- > 0;) {
    strides[axis] = count;
    count *= tensor.shape()[axis];
    if (axis == split) count = round_up(count, 4);
  }
  return upload_as(device, tensor, tensor.type(), strides, count);
}

Tensor converted(const Tensor& tensor, const ElementType& type) {
  Tensor result(type, tensor.shape());
  copy(tensor, result);
  return result;
}

size_t PackedProduct::bytes() const {
  size_t sum = 0;
  for (const auto* part : {&weights, &zero_points, &scales, &offsets, &bias, &multipliers}) {
    if (*part) sum += query<size_t>(clGetMemObjectInfo, (*part)->buffer.get(), CL_MEM_SIZE);
  }
  return sum;
}

Constants::Constants(const Device& device, const Subgraph& subgraph, bool halves) : device_(device) {
  for (size_t position = 0; position < subgraph.nodes.size(); ++position) {
    const Node& node = subgraph.nodes[position];
    if (is_product(node)) packed_[position] = pack_product(device, node, halves);
  }
}

const Constant& Constants::uploaded(const Value& value) const {
  const std::lock_guard lock(mutex_);
  if (!uploaded_.contains(value.id)) {
    uploaded_[value.id] = upload(device_, value.constant, is_real(value.type) ? DataType::Float32 : value.type);
  }
  return uploaded_[value.id];
}

size_t Constants::packed_bytes() const {
  size_t bytes = 0;
  for (const auto& [node, product] : packed_) bytes += product.bytes();
  return bytes;
}

}  // namespace ferrule::opencl
