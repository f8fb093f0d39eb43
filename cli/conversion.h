#pragma once

#include "ferrule/tensor.h"

namespace ferrule::cli {

inline bool is_float(DataType type) {
  return type == DataType::Float32 || type == DataType::Float16 || type == DataType::BFloat16 ||
         type == DataType::Float64;
}

inline bool is_real(const ElementType& type) { return type.quantization() || is_float(type.data_type()); }

/// A session takes a quantised input as its plain integers too. This gives them their meaning back.
inline Tensor as_port_type(const Tensor& tensor, const ElementType& type) {
  return tensor.type() == type.data_type() ? tensor.reinterpret(type) : tensor;
}

inline Tensor filled(const ElementType& type, const Shape& shape, double number) {
  Tensor result(type, shape);
  copy(Tensor(DataType::Float64, {}, &number).broadcast(shape), result);
  return result;
}

/// A contiguous tensor of `type` with the same values, quantised or dequantised on the way.
inline Tensor converted(const Tensor& tensor, const ElementType& type) {
  if (tensor.type() == type) return tensor.contiguous();
  Tensor result(type, tensor.shape());
  copy(tensor, result);
  return result;
}

}  // namespace ferrule::cli
