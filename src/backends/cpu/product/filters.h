#pragma once

#include "backends/cpu/work.h"
#include "graph/graph.h"
#include "ops/product.h"

namespace ferrule::cpu {

/// What the types of a convolution or a matrix product mean to the kernels.
struct ProductKind {
  /// `channel_axis` is the axis of the weights that runs along the output channels.
  ProductKind(const Node& node, size_t channel_axis);

  bool is_real() const { return arithmetic == Arithmetic::Real; }

  Arithmetic arithmetic;
  /// For real arithmetic these two are float32, whatever the node's own are.
  ElementType input;
  ElementType output;
  ElementType weights;
  /// Whether the input's zero points come with each run, in place of `input_zero_point`.
  bool zero_points_vary = false;
  int32_t input_zero_point = 0;
  /// Whether int8 holds every weight less its zero point.
  bool weights_are_bytes = false;
  /// Whether real operands may be rounded to halves.
  bool may_halve = false;
};

/// Why the kernels cannot take a product's types; empty if they can.
std::string product_refusal(const Node& node, size_t channel_axis);

/// The weights and the bias of a product, by output channel. This is what gets packed.
class Filters {
 public:
  /// `weights` is a view whose first axis runs along the channels, and whose others run through the sum.
  /// `zero_points` is absent, or has one element or one for each channel.
  Filters(const ProductKind& kind, Tensor weights, const Tensor& bias, const Tensor& zero_points);

  /// Replaces the weights, whose integers have had their zero points subtracted. With more channels, the biases repeat.
  Filters with_weights(Tensor centered) const;

  const Tensor& weights() const { return weights_; }
  int64_t channels() const { return weights_.shape()[0]; }
  int64_t depth() const { return weights_.size() / channels(); }

  /// A row for each channel: real values, or integers less their zero points.
  void read(Range channels, float* out) const;
  void read(Range channels, int16_t* out) const;
  /// The largest magnitude that a channel's integer sum can reach, if inputs lie within these distances of their zero.
  int64_t largest_sum(int64_t above, int64_t below) const;
  int64_t largest_bias() const;

  // Each is as long as there are channels, for the arithmetic that it belongs to.
  std::vector<float> real_bias;
  Ints integer_bias;
  std::vector<float> multipliers;
  /// How many may pack these.
  int threads = 1;

 private:
  Tensor weights_;
  Ints zero_points_;
};

/// The sums of the positive weights of a row, and of the magnitudes of its negative ones.
struct WeightSums {
  explicit WeightSums(std::span<const int16_t> row);

  /// As Filters::largest_sum.
  int64_t largest(int64_t above, int64_t below) const {
    return std::max(positive * above + negative * below, positive * below + negative * above);
  }

  int64_t positive = 0;
  int64_t negative = 0;
};

/// Lets the system take back the pages of a mapped file that hold a tensor, which is packed now.
void release(const Tensor& tensor);

}  // namespace ferrule::cpu
