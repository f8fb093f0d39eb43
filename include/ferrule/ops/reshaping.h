#pragma once

#include "ferrule/ops/op.h"

// Operators that leave the elements in their order, and those that make tensors out of sizes.
namespace ferrule {

struct Identity {
  static constexpr OpKind kKind = OpKind::Reshaping;
  FERRULE_OP(Identity);
};

/// Inputs: x, and the new shape, in which one -1 stands for whatever size remains.
struct Reshape {
  /// Whether a 0 copies the size of the same axis of x.
  bool zero_copies = false;
  static constexpr OpKind kKind = OpKind::Reshaping;
  FERRULE_OP(Reshape, zero_copies);
};

/// Drops axes, which must have size 1.
struct Squeeze {
  Ints axes;
  static constexpr OpKind kKind = OpKind::Reshaping;
  FERRULE_OP(Squeeze, axes);
};

/// Adds axes of size 1, at these positions of the output.
struct Unsqueeze {
  Ints axes;
  static constexpr OpKind kKind = OpKind::Reshaping;
  FERRULE_OP(Unsqueeze, axes);
};

/// Joins axes [begin, end) into one. An empty range adds an axis of size 1.
struct Flatten {
  int64_t begin = 0;
  int64_t end = 0;
  static constexpr OpKind kKind = OpKind::Reshaping;
  FERRULE_OP(Flatten, begin, end);
};

/// Splits one axis into several. One of `sizes` may be -1.
struct Unflatten {
  int64_t axis = 0;
  Ints sizes;
  static constexpr OpKind kKind = OpKind::Reshaping;
  FERRULE_OP(Unflatten, axis, sizes);
};

/// The sizes of the input's axes, as int64.
struct ShapeOf {
  FERRULE_OP(ShapeOf);
};

/// Inputs: the scalars start, limit and step.
struct Range {
  FERRULE_OP(Range);
};

}  // namespace ferrule
