#pragma once

#include "backends/cpu/elementwise/chain.h"

// Floats hold every whole number up to 2^24, so a float kernel sums a few hundred 8-bit products exactly. That serves
// the quantised products whose shapes suit no integer kernel, with the same bits.
namespace ferrule::cpu {

/// Whether a product's types allow that, if each sum has `depth` terms.
bool floats_sum_exactly(const Node& product, size_t channel_axis, int64_t depth);

/// A bias may need more bits than a float has. So its low part starts the sum, and its high part is added last.
inline int64_t low_part(int64_t bias) { return bias & 255; }

/// Gives the stored numbers less their zero point.
Chain centering(const Kernels& kernels, const ElementType& type);
/// Takes sums, multipliers and, if there are any, the biases' high parts.
Chain requantizing(const Kernels& kernels, const OutputStage& output_stage, bool has_bias);

}  // namespace ferrule::cpu
