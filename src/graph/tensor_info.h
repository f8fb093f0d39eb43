#pragma once

#include <vector>

#include "ferrule/tensor.h"
#include "tensor/dim.h"

namespace ferrule {

/// What is known of a tensor ahead of a run.
struct TensorInfo {
  ElementType type;
  Dims shape;
  /// The elements, if they are all known.
  Tensor data;
  /// The elements of a small integer tensor that holds sizes, some of them symbols; else empty.
  std::vector<Dim> sizes;

  static TensorInfo of(const Tensor& constant) { return {constant.type(), Dims(constant.shape()), constant}; }
  size_t rank() const { return shape.size(); }
};

}  // namespace ferrule
