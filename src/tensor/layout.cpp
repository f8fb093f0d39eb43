#include "tensor/layout.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/budget.h"
#include "base/fail.h"
#include "tensor/types.h"

namespace ferrule {

int64_t element_count(const Shape& shape) {
  // Leaves room to count the bits of the widest type.
  constexpr int64_t kLimit = int64_t{1} << 56;
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    require(size >= 0, "shape ", shape, " has a negative size");
    empty |= size == 0;
    const bool overflows = __builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count);
    require(!overflows && count < kLimit, "shape ", shape, " is too large");
  }
  return empty ? 0 : count;
}

int64_t product(const Shape& shape, size_t begin, size_t end) {
  int64_t count = 1;
  for (size_t axis = begin; axis < end; ++axis) count *= shape[axis];
  return count;
}

Shape contiguous_strides(const Shape& shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

std::optional<Shape> reshaped_strides(const Tensor& tensor, const Shape& shape) {
  if (tensor.is_contiguous()) return contiguous_strides(shape);
  Shape runs = tensor.shape();
  Shape run_strides = tensor.strides();
  merge_axes(runs, {&run_strides, 1});

  // Each new axis must lie within one evenly spaced run.
  Shape strides = shape;
  size_t run = runs.size() - 1;
  int64_t used = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (used == runs[run] && run > 0 && shape[axis] != 1) {
      --run;
      used = 1;
    }
    strides[axis] = run_strides[run] * used;
    used *= shape[axis];
    if (runs[run] % used != 0) return std::nullopt;
  }
  return strides;
}

int64_t resolve_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require(axis >= -count && axis < count, "axis ", axis, " is outside a tensor of ", rank, " axes");
  return axis < 0 ? axis + count : axis;
}

Ints resolve_axes(std::span<const int64_t> axes, size_t rank) {
  Ints resolved;
  for (const int64_t axis : axes) {
    require(!contains(resolved, resolve_axis(axis, rank)), "axes ", axes, " name one axis twice");
    resolved.push_back(resolve_axis(axis, rank));
  }
  return resolved;
}

Ints iota(int64_t begin, int64_t end) {
  constexpr int64_t kFewNumbers = 512;
  const int64_t count = end > begin ? checked_add(end, checked_mul(begin, -1)) : 0;
  if (count > kFewNumbers) check_tensor_bytes(static_cast<double>(count) * sizeof(int64_t));
  Ints items(byte_size(DataType::Int64, count) / sizeof(int64_t));
  std::iota(items.begin(), items.end(), begin);
  return items;
}

bool contains(std::span<const int64_t> items, int64_t item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

bool is_permutation(std::span<const int64_t> order, size_t rank) {
  if (order.size() != rank) return false;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (!contains(order, static_cast<int64_t>(axis))) return false;
  }
  return true;
}

Ints inverse_permutation(std::span<const int64_t> order) {
  Ints inverse(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = static_cast<int64_t>(axis);
  return inverse;
}

Ints move_axis(size_t rank, int64_t from, int64_t to) {
  Ints order = iota(0, static_cast<int64_t>(rank));
  order.erase(order.begin() + resolve_axis(from, rank));
  order.insert(order.begin() + resolve_axis(to, rank), resolve_axis(from, rank));
  return order;
}

void merge_axes(Shape& shape, std::span<Shape> strides) {
  size_t kept = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool joins = kept > 0 && std::all_of(strides.begin(), strides.end(),
                                               [&](const Shape& of) { return of[kept - 1] == of[axis] * shape[axis]; });
    if (joins) {
      shape[kept - 1] *= shape[axis];
    } else {
      shape[kept++] = shape[axis];
    }
    for (Shape& of : strides) of[kept - 1] = of[axis];
  }
  const auto trim = [kept](Shape& items) {
    while (items.size() > kept) items.pop_back();
    if (kept == 0) items.push_back(1);
  };
  trim(shape);
  for (Shape& of : strides) trim(of);
}

}  // namespace ferrule
