#pragma once

#include "basics.h"

namespace ferrule::opencl {

/// A view of one of a command list's blocks of device memory.
struct Place {
  size_t block = 0;
  /// Has no storage. Its type is what the memory holds, which may be narrower than the value's.
  Tensor view;
  /// Whether four elements from the end of any row on are still the view's own.
  bool padded = false;
  /// Whether the block is an image of a constant whose rows are aligned.
  bool is_image = false;

  explicit operator bool() const { return static_cast<bool>(view); }
  const Shape& shape() const { return view.shape(); }
  const ElementType& type() const { return view.type(); }

  Place with(Tensor other) const { return {block, std::move(other)}; }
  Place broadcast(const Shape& sizes) const { return {block, view.broadcast(sizes), padded}; }
  Place as(const ElementType& other) const { return {block, view.reinterpret(other), padded}; }
};

/// How a kernel sees a tensor as rows and columns.
struct Frame {
  /// The first axis of the columns.
  size_t split = 0;
  /// If not empty, the axes are first put in this order.
  Ints order;

  /// The last axis is the columns.
  static Frame of(const Shape& shape) { return {shape.size() - 1}; }
  Place apply(const Place& place) const { return order.empty() ? place : place.with(place.view.permute(order)); }
};

/// Neighbouring axes that can be walked as one.
struct Run {
  int64_t size;
  int64_t stride;
  bool operator==(const Run&) const = default;
};
/// Of axes [begin, end), from the innermost outwards. Axes of size 1 make none.
std::vector<Run> runs_of(const Tensor& view, size_t begin, size_t end);

}  // namespace ferrule::opencl
