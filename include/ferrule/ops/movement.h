#pragma once

#include "ferrule/ops/op.h"

// Operators that move elements without changing them. Where the types differ in quantisation, they requantise.
namespace ferrule {

/// Axis `i` of the output is axis `order[i]` of the input.
struct Transpose {
  Ints order;
  FERRULE_OP(Transpose, order);
  Tensor view(std::span<const Tensor> inputs, const Shape& result) const;
};

/// Inputs: x, and a start and an end for each of `axes`. As in Python, they may count from the end and are clamped.
struct Slice {
  Ints axes;
  /// One for each axis, or empty for all 1.
  Ints steps;
  FERRULE_OP(Slice, axes, steps);
  Tensor view(std::span<const Tensor> inputs, const Shape& result) const;
  std::optional<Op> permuted(const Ints& order) const;
};

/// Inputs: x, and a shape that x is broadcast with, in both directions.
struct Expand {
  FERRULE_OP(Expand);
  Tensor view(std::span<const Tensor> inputs, const Shape& result) const;
};

/// Inputs: x, and the number of copies along each axis.
struct Tile {
  FERRULE_OP(Tile);
};

struct Concat {
  int64_t axis = 0;
  FERRULE_OP(Concat, axis);
};

/// `Reflect` mirrors about the edge element, and `Symmetric` repeats it.
FERRULE_ENUM(PadMode, Constant, Edge, Reflect, Symmetric, Wrap)

/// Inputs: x; the widths before each of `axes`, then those after each, where a negative width crops; and an optional
/// value of one element to pad with, the real 0 by default.
struct Pad {
  Ints axes;
  PadMode mode{};
  FERRULE_OP(Pad, axes, mode);
  std::optional<Op> permuted(const Ints& order) const;

  /// The position that output position `index` reads along an axis of `size` with these widths; -1 for the constant.
  int64_t source(int64_t index, int64_t size, int64_t before, int64_t after) const;
};

}  // namespace ferrule
