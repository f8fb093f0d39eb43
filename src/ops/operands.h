#pragma once

#include <algorithm>

#include "graph/define_op.h"

// Checks for the shape rules of operators with many operands. `what` names the operand in a message.
namespace ferrule {

/// Whether the shapes differ in every run.
inline bool shapes_conflict(const Dims& a, const Dims& b) {
  return !std::equal(a.begin(), a.end(), b.begin(), b.end(), [](Dim x, Dim y) { return !conflict(x, y); });
}

/// An input that must hold floats or quantised integers, along `rank` axes.
inline const TensorInfo& real_input(const Inference& in, size_t index, std::string_view what, size_t rank) {
  const TensorInfo& info = in.input(index);
  require(is_real(info.type), what, " must be real numbers, not ", info.type);
  require(info.rank() == rank, what, " must have ", rank, " axes, not shape ", info.shape);
  return info;
}

/// Passes if the input is absent.
inline void check_shape(const Inference& in, size_t index, std::string_view what, const Dims& shape) {
  if (!in.has(index)) return;
  require(!shapes_conflict(in.input(index).shape, shape), what, " must have shape ", shape, ", not ",
          in.input(index).shape);
}

}  // namespace ferrule
