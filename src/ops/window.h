#pragma once

#include "base/function_ref.h"
#include "graph/op.h"

namespace ferrule {

/// `Same` pads so that the output has ceil(input / stride) positions, or input * stride for a transposed convolution;
/// `SameUpper` puts the odd one at the end.
FERRULE_ENUM(Padding, Explicit, SameUpper, SameLower)

/// A window's way along one axis, for given sizes. Tap `t` of output `o` reads `o * stride + t * dilation - pad_begin`.
struct WindowAxis {
  int64_t input;
  int64_t output;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad_begin;
  int64_t pad_end;

  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  int64_t position(int64_t out, int64_t tap) const { return out * stride + tap * dilation - pad_begin; }

  struct Taps {
    int64_t first;
    int64_t count;
  };
  /// The taps of output `out` whose positions are in [begin, end).
  Taps taps_within(int64_t out, int64_t begin, int64_t end) const;
};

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

using WindowAxes = PerAxis<WindowAxis>;

/// Calls `visit(out)` for each place of the window, in row-major order.
void for_each_place(const WindowAxes& axes, FunctionRef<void(const Shape&)> visit);
/// Calls `visit(tap, pixel)` for each tap that lies inside the input, with the window at `out`. Both count in row-major
/// order: one through the kernel, and one through the input's spatial axes.
void for_each_tap(const WindowAxes& axes, const Shape& out, FunctionRef<void(int64_t, int64_t)> visit);

}  // namespace ferrule
