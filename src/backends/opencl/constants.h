#pragma once

#include <map>
#include <mutex>

#include "device/device.h"

namespace ferrule::opencl {

/// A tensor on the device that never changes. Its buffer has room past the last element, as Place::padded says.
struct Constant {
  Buffer buffer;
  /// Has no storage.
  Tensor view;
};

/// Converts the elements to `type` as `copy` does. Elements that a broadcast repeats are uploaded once.
Constant upload(const Device& device, const Tensor& tensor, const ElementType& type);

/// The same with its rows a multiple of four elements apart, so that each starts aligned. The columns start at `split`.
Constant upload_rows(const Device& device, const Tensor& tensor, size_t split);

/// A view of `numbers`.
template <class Number>
Tensor tensor_of(DataType type, const std::vector<Number>& numbers) {
  return {type, {std::ssize(numbers)}, const_cast<Number*>(numbers.data())};
}

/// A converted, contiguous copy.
Tensor converted(const Tensor& tensor, const ElementType& type);

/// What a convolution or a matrix product has ready. Each is absent where the node has no such constant.
struct PackedProduct {
  size_t bytes() const;

  /// These four are laid out as kernels/product_operands.cl says.
  std::optional<Constant> weights;
  std::optional<Constant> zero_points;
  std::optional<Constant> scales;
  std::optional<Constant> offsets;
  /// The memory of `weights` as an image; null if the device cannot read it so.
  Buffer image;
  int64_t packed_bits = 0;
  int64_t block_quads = 0;
  bool is_asymmetric = false;

  std::optional<Constant> bias;
  std::optional<Constant> multipliers;
};

/// A subgraph's constants, which all its plans share.
class Constants {
 public:
  /// Packs the products' weights now, as halves if asked.
  Constants(const Device& device, const Subgraph& subgraph, bool halves);

  /// Of the node at that position.
  const PackedProduct& packed(size_t node) const { return packed_.at(node); }
  /// Any other constant, uploaded when it is first wanted. Real numbers become float32.
  const Constant& uploaded(const Value& value) const;
  size_t packed_bytes() const;

 private:
  const Device& device_;
  std::map<size_t, PackedProduct> packed_;
  mutable std::mutex mutex_;
  /// By a value's id.
  mutable std::map<size_t, Constant> uploaded_;
};

}  // namespace ferrule::opencl
