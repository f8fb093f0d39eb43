#include "ferrule/tensor.h"

#include "base/arithmetic.h"
#include "base/budget.h"
#include "base/fail.h"
#include "base/memory.h"
#include "tensor/layout.h"
#include "tensor/objects.h"
#include "tensor/quantized_views.h"
#include "tensor/types.h"

namespace ferrule {

Tensor::Tensor() noexcept = default;
Tensor::Tensor(const Tensor& other) = default;
Tensor::Tensor(Tensor&& other) noexcept = default;
Tensor& Tensor::operator=(const Tensor& other) = default;
Tensor& Tensor::operator=(Tensor&& other) noexcept = default;
Tensor::~Tensor() = default;

Tensor::Tensor(ElementType type, const Shape& shape) : Tensor(std::move(type), shape, nullptr) {
  constexpr size_t kTrifle = 4096;  // Asking about less would show in the run of a tiny model.
  const size_t bytes = byte_size();
  if (bytes > kTrifle) check_tensor_bytes(static_cast<double>(bytes));
  std::shared_ptr<std::byte> memory = allocate(bytes);
  storage_ = memory.get();
  owner_ = std::move(memory);
}

Tensor::Tensor(ElementType type, const Shape& shape, void* memory, std::shared_ptr<const void> owner)
    : type_(std::move(type)), shape_(shape), storage_(memory), owner_(std::move(owner)), present_(true) {
  element_count(shape);  // Rejects the sizes whose strides would overflow.
  strides_ = contiguous_strides(shape);
}

Tensor device_tensor(ElementType type, const Shape& shape, void* handle) {
  require(handle != nullptr, "a device tensor needs a handle");
  Tensor tensor(std::move(type), shape, nullptr);
  tensor.device_handle_ = handle;
  return tensor;
}

int64_t Tensor::size() const { return product(shape_, 0, rank()); }

size_t Tensor::byte_size() const { return ferrule::byte_size(data_type(), size()); }

void* Tensor::data() const { return static_cast<std::byte*>(storage_) + offset_ * bit_width(data_type()) / 8; }

bool Tensor::is_contiguous() const {
  int64_t expected = 1;
  bool dense = offset_ * bit_width(data_type()) % 8 == 0;
  for (size_t axis = rank(); axis-- > 0;) {
    dense &= shape_[axis] == 1 || strides_[axis] == expected;
    expected *= shape_[axis];
  }
  return dense || expected == 0;
}

Tensor Tensor::contiguous() const { return is_contiguous() ? *this : clone(); }

Tensor Tensor::clone() const {
  Tensor result(type_, shape_);
  if (auto table = ObjectTable::of(*this)) result = ObjectTable::attach(std::move(table), result);
  copy(*this, result);
  return result;
}

Tensor Tensor::permute(std::span<const int64_t> order) const {
  require(is_permutation(order, rank()), order, " is not an order of ", rank(), " axes");
  Tensor view = *this;
  for (size_t axis = 0; axis < rank(); ++axis) {
    view.shape_[axis] = shape_[order[axis]];
    view.strides_[axis] = strides_[order[axis]];
  }
  if (!is_uniform(type_)) view.type_ = permuted_type(type_, shape_, order);
  return view;
}

Tensor Tensor::slice(size_t axis, int64_t start, int64_t count, int64_t step) const {
  require(axis < rank(), "cannot slice axis ", axis, " of shape ", shape_);
  const auto inside = [&](int64_t index) { return index >= 0 && index < shape_[axis]; };
  require(count == 0 || (count > 0 && inside(start) && inside(checked_add(start, checked_mul(count - 1, step)))), count,
          " indices from ", start, " in steps of ", step, " leave axis ", axis, " of shape ", shape_);
  Tensor view = *this;
  view.shape_[axis] = count;
  if (count > 0) view.offset_ += start * strides_[axis];
  if (count > 1) view.strides_[axis] *= step;
  if (!is_uniform(type_) && count > 0) view.type_ = sliced_type(type_, shape_, axis, start, count, step);
  return view;
}

Tensor Tensor::broadcast(const Shape& shape) const {
  if (shape == shape_) return *this;
  require(shape.size() >= rank(), "cannot broadcast shape ", shape_, " to ", shape);
  element_count(shape);
  const size_t added = shape.size() - rank();
  Tensor view = as_strided(shape, Shape(shape.size(), 0), offset_);
  for (size_t axis = 0; axis < rank(); ++axis) {
    require(shape_[axis] == shape[added + axis] || shape_[axis] == 1, "cannot broadcast shape ", shape_, " to ", shape);
    if (shape_[axis] == shape[added + axis]) view.strides_[added + axis] = strides_[axis];
  }
  if (!is_uniform(type_)) view.type_ = broadcast_type(type_, added);
  return view;
}

Tensor Tensor::reshape(const Shape& shape) const {
  require(element_count(shape) == size(), "cannot reshape ", shape_, " to ", shape);
  const std::optional<Shape> strides = reshaped_strides(*this, shape);
  Tensor view =
      strides ? as_strided(shape, *strides, offset_) : clone().as_strided(shape, contiguous_strides(shape), 0);
  if (!is_uniform(type_)) view.type_ = reshaped_type(type_, shape_, shape);
  return view;
}

Tensor Tensor::reinterpret(ElementType type) const {
  require(bit_width(type.data_type()) == bit_width(data_type()), "cannot reinterpret ", type_, " as ", type);
  Tensor view = *this;
  view.type_ = std::move(type);
  return view;
}

Tensor Tensor::as_strided(const Shape& shape, const Shape& strides, int64_t offset) const {
  require(shape.size() == strides.size(), "shape ", shape, " and strides ", strides, " differ in length");
  Tensor view = *this;
  view.shape_ = shape;
  view.strides_ = strides;
  view.offset_ = offset;
  return view;
}

}  // namespace ferrule
