#pragma once

#include "base/function_ref.h"
#include "ferrule/ops/window.h"
#include "graph/op.h"

// Walking a window over an input.
namespace ferrule {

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

using WindowAxes = PerAxis<WindowAxis>;

/// Calls `visit(out)` for each place of the window, in row-major order.
void for_each_place(const WindowAxes& axes, FunctionRef<void(const Shape&)> visit);
/// Calls `visit(tap, pixel)` for each tap that lies inside the input, with the window at `out`. Both count in row-major
/// order: one through the kernel, and one through the input's spatial axes.
void for_each_tap(const WindowAxes& axes, const Shape& out, FunctionRef<void(int64_t, int64_t)> visit);

}  // namespace ferrule
