#pragma once

#include "operators/operators.h"

// The inputs of a convolution or a matrix product, and how its constant weights lie on the device.
namespace ferrule::opencl {

enum ProductInput : size_t { kInput, kWeights, kBias, kInputZeroPoint, kWeightZeroPoint };

int64_t groups_of(const Node& node);
/// Whether the groups are too narrow for kernels/product.cl, and so go to kernels/depthwise.cl.
bool has_narrow_groups(const Node& node);

/// The one number that an optional input of zero points holds; none if it holds several, or is not known.
std::optional<int32_t> zero_point_at(const Node& node, size_t index);
/// A type whose real values are those of an integer operand, less its zero points.
ElementType centered_type(const Node& node, size_t operand);
/// Of an 8-bit type, once its numbers are shifted to be signed.
int32_t signed_zero_point(const ElementType& type);

/// The weights with their axes as [rows..., columns...], where the rows are [tap, depth]. As many axes are rows as the
/// weights have, less one.
Tensor filters_of(const Node& node, const Tensor& weights);

/// With `halves`, float32 weights become float16.
PackedProduct pack_product(const Device& device, const Node& node, bool halves);

}  // namespace ferrule::opencl
