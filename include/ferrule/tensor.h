#pragma once

#include <memory>
#include <span>

#include "ferrule/element_type.h"
#include "ferrule/shape.h"

namespace ferrule {

class Tensor;
/// Declared here for its access to a Tensor; ferrule/devices.h describes it.
FERRULE_API Tensor device_tensor(ElementType type, const Shape& shape, void* handle);

/// A strided view of shared storage. Copying a tensor, or taking a view of it, copies no elements; as with
/// `std::span`, a const tensor still gives write access to them.
class FERRULE_API Tensor {
 public:
  /// No tensor: stands for an optional input or output that is left out.
  Tensor() noexcept;
  /// Allocates a contiguous tensor, whose elements are not initialised.
  Tensor(ElementType type, const Shape& shape);
  /// Views contiguous memory. It must stay valid as long as the views do; `owner`, if given, is kept that long.
  Tensor(ElementType type, const Shape& shape, void* memory, std::shared_ptr<const void> owner = {});

  // These are not inline, since there are thousands of places that copy or drop a tensor.
  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(const Tensor& other);
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();

  explicit operator bool() const { return present_; }
  const ElementType& type() const { return type_; }
  DataType data_type() const { return type_.data_type(); }
  const Shape& shape() const { return shape_; }
  size_t rank() const { return shape_.size(); }
  /// The number of elements.
  int64_t size() const;
  /// The bytes that the elements take when they are contiguous.
  size_t byte_size() const;

  /// In elements. A stride may be negative, or zero along a broadcast axis.
  const Shape& strides() const { return strides_; }
  /// From the start of the storage to the first element, in elements.
  int64_t offset() const { return offset_; }
  void* storage() const { return storage_; }
  /// Null if the elements are in the host's memory. See `device_tensor`.
  void* device_handle() const { return device_handle_; }
  /// The first element.
  void* data() const;
  template <class T>
  T* data() const {
    return static_cast<T*>(data());
  }

  /// Whether the elements lie in row-major order with no gaps.
  bool is_contiguous() const;
  /// This tensor if it is contiguous, else a copy.
  Tensor contiguous() const;
  /// A contiguous copy.
  Tensor clone() const;

  /// Axis `i` of the view is axis `order[i]` of this tensor.
  Tensor permute(std::span<const int64_t> order) const;
  /// `count` indices along `axis`: `start`, `start + step` and so on.
  Tensor slice(size_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  /// Repeats the elements along new leading axes and along axes of size 1.
  Tensor broadcast(const Shape& shape) const;
  /// The same elements in row-major order. A view where the strides allow one, else a copy.
  Tensor reshape(const Shape& shape) const;
  /// The same bits as another type of the same width.
  Tensor reinterpret(ElementType type) const;
  /// Any view of the same storage. The caller answers for its bounds.
  Tensor as_strided(const Shape& shape, const Shape& strides, int64_t offset) const;

 private:
  friend class ObjectTable;
  friend Tensor device_tensor(ElementType type, const Shape& shape, void* handle);

  ElementType type_;
  Shape shape_;
  Shape strides_;
  int64_t offset_ = 0;
  void* storage_ = nullptr;
  void* device_handle_ = nullptr;
  std::shared_ptr<const void> owner_;
  bool present_ = false;
};

/// Copies elements between tensors of one shape, which may have any strides but must not overlap. Between different
/// types the values are converted: dequantised, rounded or quantised as the types require.
FERRULE_API void copy(const Tensor& from, const Tensor& to);

}  // namespace ferrule
