#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ferrule/tensor.h"

// Arithmetic on shapes, strides and axes.
namespace ferrule {

using Ints = std::vector<int64_t>;

Shape contiguous_strides(const Shape& shape);
/// The strides that show `tensor`'s elements, in row-major order, with `shape`; none if it would take a copy.
std::optional<Shape> reshaped_strides(const Tensor& tensor, const Shape& shape);
/// A contiguous tensor with no storage, to work out views ahead of a run.
inline Tensor unbound_tensor(ElementType type, const Shape& shape) { return {std::move(type), shape, nullptr}; }

/// The product of the sizes of axes [begin, end).
int64_t product(const Shape& shape, size_t begin, size_t end);

/// A shape seen around one axis.
struct AxisSplit {
  AxisSplit(const Shape& shape, size_t axis)
      : outer(product(shape, 0, axis)), length(shape[axis]), inner(product(shape, axis + 1, shape.size())) {}
  int64_t outer;
  int64_t length;
  int64_t inner;
};

/// Turns an axis that may count from the end into one in [0, rank), or fails.
int64_t resolve_axis(int64_t axis, size_t rank);
/// The same for several, which must differ.
Ints resolve_axes(std::span<const int64_t> axes, size_t rank);

/// begin, begin + 1, ..., end - 1.
Ints iota(int64_t begin, int64_t end);
bool contains(std::span<const int64_t> items, int64_t item);
bool is_permutation(std::span<const int64_t> order, size_t rank);
Ints inverse_permutation(std::span<const int64_t> order);
/// The order that moves axis `from` to position `to`, and keeps the rest in sequence.
Ints move_axis(size_t rank, int64_t from, int64_t to);

/// Steps `index` through `shape` in row-major order; false once it wraps round to all zeros.
inline bool next_index(Shape& index, const Shape& shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

/// Calls `visit(index)` for each index of `shape`, in row-major order.
template <class Visit>
void for_each_index(const Shape& shape, Visit visit) {
  if (element_count(shape) == 0) return;
  Shape index(shape.size(), 0);
  do {
    visit(static_cast<const Shape&>(index));
  } while (next_index(index, shape));
}

inline int64_t offset_of(const Shape& index, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

/// Drops the axes of size 1, and joins neighbouring axes that every one of `strides` walks as one. At least one axis
/// remains. Loops over the result visit the same elements in the same order, in longer runs.
void merge_axes(Shape& shape, std::span<Shape> strides);

}  // namespace ferrule
