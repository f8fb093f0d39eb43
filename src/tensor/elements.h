#pragma once

#include <span>
#include <vector>

#include "ferrule/tensor.h"
#include "tensor/layout.h"

// The edges of plain evaluation: tensors of any type and strides, to and from row-major doubles and 64-bit integers.
namespace ferrule {

using Reals = std::vector<double>;

/// The real values, dequantised if the type says so.
Reals reals(const Tensor& tensor);
/// The same, rounded to float32 and written to `out`. This is how weights are read for packing.
void read_floats(const Tensor& tensor, float* out);
/// The stored integers, not dequantised. Floats are truncated, and a uint64 keeps its bits.
Ints integers(const Tensor& tensor);
// The same as `reals`, and as `integers` for a tensor of integers, with no allocation.
void read_reals(const Tensor& tensor, double* out);
void read_integers(const Tensor& tensor, int64_t* out);
void read_integers(const Tensor& tensor, int16_t* out);

/// Quantises with ties to even if the type is quantised. Plain integers truncate, saturate and take NaN as 0.
void store(const Tensor& tensor, std::span<const double> values);
/// Stores the integers themselves, which wrap round if they are out of range.
void store(const Tensor& tensor, std::span<const int64_t> values);

Tensor tensor_of_reals(ElementType type, const Shape& shape, const Reals& values);
Tensor tensor_of_integers(ElementType type, const Shape& shape, const Ints& values);
/// Every element is the real value `value`. Takes the memory of one element.
Tensor filled(ElementType type, const Shape& shape, double value);
/// A contiguous tensor of the same values in another type; the tensor itself if it is that already.
Tensor converted(const Tensor& tensor, const ElementType& type);

}  // namespace ferrule
