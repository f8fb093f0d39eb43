#pragma once

#include "operators/operators.h"

namespace ferrule::opencl {

/// The operands and sizes of kernels/product.cl and kernels/depthwise.cl.
struct Product {
  Place x;
  Place w;
  size_t w_split = 0;
  backend::Arithmetic arithmetic = backend::Arithmetic::Real;
  const PackedProduct* packed = nullptr;
  /// Each is there if `packed` has it.
  Place zero_points;
  Place scales;
  Place offsets;
  Place multipliers;
  Place bias;
  /// `w` again, if the device can read it so.
  Place w_image;
  Window2d window;
  bool transposed = false;
  int64_t images = 1;
  int64_t groups = 1;
  /// Whether each image has weights of its own.
  bool batched = false;

  int64_t depth() const { return x.shape().back() / groups; }
  int64_t columns() const { return product(w.shape(), w_split, w.view.rank()); }
  int64_t taps() const { return window.down.kernel * window.across.kernel; }
  int64_t lines() const { return images * window.down.output; }

  /// As tile_at in kernels/window.cl counts them.
  int64_t tiles_in_line(int64_t tile_pixels) const {
    const int64_t step = transposed ? window.across.stride : 1;
    return step * ceil_div(ceil_div(window.across.output, step), tile_pixels);
  }

  /// Makes it a product of matrices, with all the rows of an image in one line.
  void drop_window() {
    const int64_t rows = x.view.size() / x.shape().back() / images;
    window = {{}, {rows, rows}};
    transposed = false;
  }
};

}  // namespace ferrule::opencl
