#pragma once

#include "ferrule/ops/op.h"

namespace ferrule {

class Dim;
struct WindowAxis;

/// `Same` pads so that the output has ceil(input / stride) positions, or input * stride for a transposed convolution;
/// `SameUpper` puts the odd one at the end.
FERRULE_ENUM(Padding, Explicit, SameUpper, SameLower)

/// How a window slides over the spatial axes of a channels-last tensor: [batch, spatial..., channels]. Each list has
/// one entry for each spatial axis, or is empty for strides and dilations of 1 and for no padding.
struct Window {
  Ints strides;
  Ints dilations;
  Ints pads_begin;
  Ints pads_end;
  Padding padding = Padding::Explicit;
  /// Adds a last window that overhangs the padding, provided that it starts before the input ends.
  bool ceil = false;
  FERRULE_FIELDS(Window, strides, dilations, pads_begin, pads_end, padding, ceil);

  // `axis` counts spatial axes, from 0.
  int64_t stride(size_t axis) const { return strides.empty() ? 1 : strides[axis]; }
  int64_t dilation(size_t axis) const { return dilations.empty() ? 1 : dilations[axis]; }
  int64_t pad_begin(size_t axis) const { return pads_begin.empty() ? 0 : pads_begin[axis]; }
  int64_t pad_end(size_t axis) const { return pads_end.empty() ? 0 : pads_end[axis]; }

  /// Fails unless the lists suit that many spatial axes.
  void check(size_t spatial_rank) const;
  Dim output_size(size_t axis, Dim input, Dim kernel) const;
  WindowAxis along(size_t axis, int64_t input, int64_t kernel) const;
};

}  // namespace ferrule
