#pragma once

#include "graph/graph.h"
#include "quantize/loops.h"

namespace ferrule::quantizer {

/// The weights of a convolution or a matrix product, with a row for each output channel and a column for each term of
/// its sum. A channel's taps are neighbours:
///
///     | input channel 0: tap 0, tap 1, ... | input channel 1: tap 0, tap 1, ... | ...
///
/// In a grouped convolution, each run of `rows / groups` rows reads its own run of channels.
struct Matrix {
  /// Only the sizes.
  static Matrix shape_of(const Node& product);
  /// `weights` lie as the product's do.
  static Matrix of(const Node& product, const Tensor& weights);

  float* row(int64_t index) { return &values[index * columns]; }
  const float* row(int64_t index) const { return &values[index * columns]; }
  /// Where a row's terms start among those of all the groups.
  int64_t first_term(int64_t row) const { return row / (rows / groups) * columns; }
  int64_t input_channel(int64_t row, int64_t column) const { return (first_term(row) + column) / taps; }

  int64_t rows;
  int64_t columns;
  int64_t taps = 1;
  int64_t groups = 1;
  Floats values;
};

/// A view of a contiguous tensor with a matrix's elements, which lies as the product's weights do.
Tensor as_weights_of(const Node& product, const Tensor& elements);

}  // namespace ferrule::quantizer
