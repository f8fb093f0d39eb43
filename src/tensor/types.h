#pragma once

#include <span>
#include <string>

#include "ferrule/element_type.h"
#include "ferrule/shape.h"

namespace ferrule {

bool is_float(DataType type);
bool is_unsigned(DataType type);
/// Bytes for `count` contiguous elements.
size_t byte_size(DataType type, int64_t count = 1);

struct IntegerRange {
  int64_t lowest;
  int64_t highest;
};
/// Of an integer type. The range of uint64 is cut to what int64 holds.
IntegerRange range_of(DataType type);

/// Integers that stand for real numbers.
inline bool is_quantized(const ElementType& type) { return type.quantization() && !is_float(type.data_type()); }
/// Floats and quantised integers, which operators compute with as real numbers.
inline bool is_real(const ElementType& type) { return type.quantization() || is_float(type.data_type()); }
/// Plain, or with one scale for the whole tensor: such a type holds for any view.
inline bool is_uniform(const ElementType& type) { return !type.quantization() || type.quantization()->per_tensor(); }

/// Of a uniform type; 1 and 0 for a plain one.
inline float scale_of(const ElementType& type) { return type.quantization() ? type.quantization()->scales[0] : 1; }
inline int32_t zero_point_of(const ElementType& type) {
  return type.quantization() ? type.quantization()->zero_points[0] : 0;
}

/// The shape of the parameters of a tensor of `shape`: 1 along every axis that shares them.
Shape parameter_shape(const Quantization& quantization, const Shape& shape);
/// Fails unless the parameters fit `shape`, the scales are positive and finite, and the zero points are in range.
void check_quantization(const ElementType& type, const Shape& shape);

/// `round_even(real / scale) + zero_point`, saturated. The division is in float32, and NaN gives the zero point.
int64_t quantize(double real, float scale, int32_t zero_point, IntegerRange range);
/// The `m` of a quantised product's `round_even(float(sum + bias) * m)`. Every back end takes it from here.
float requantization_multiplier(float input_scale, float weight_scale, float output_scale);

void append(std::string& out, const ElementType& type);

}  // namespace ferrule
