#pragma once

#include "ferrule/tensor.h"

namespace ferrule::cli {

inline bool is_float(DataType type) {
  return type == DataType::Float32 || type == DataType::Float16 || type == DataType::BFloat16 ||
         type == DataType::Float64;
}

/// A contiguous tensor of `type` with the same values, quantised or dequantised on the way.
inline Tensor converted(const Tensor& tensor, const ElementType& type) {
  if (tensor.type() == type) return tensor.contiguous();
  Tensor result(type, tensor.shape());
  copy(tensor, result);
  return result;
}

}  // namespace ferrule::cli
