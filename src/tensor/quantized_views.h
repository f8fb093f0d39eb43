#pragma once

#include <span>

#include "ferrule/element_type.h"
#include "ferrule/shape.h"

// How per-axis and per-block parameters follow a tensor of `shape` into a view. Each fails where they cannot.
namespace ferrule {

ElementType permuted_type(const ElementType& type, const Shape& shape, std::span<const int64_t> order);
ElementType sliced_type(const ElementType& type, const Shape& shape, size_t axis, int64_t start, int64_t count,
                        int64_t step);
ElementType broadcast_type(const ElementType& type, size_t added_axes);
ElementType reshaped_type(const ElementType& type, const Shape& shape, const Shape& new_shape);

}  // namespace ferrule
