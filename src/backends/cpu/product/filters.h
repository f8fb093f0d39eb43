#pragma once

#include <functional>

#include "backends/cpu/work.h"
#include "base/scratch_stack.h"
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

/// Who packs weights. One thread with a stack of `Filters::scratch_bytes` and a layer's `packing_bytes` allocates
/// nothing.
struct Packer {
  int threads = 1;
  ScratchStack* stack = nullptr;
  /// If set, the weights are read once, and it is told of each part that has been packed.
  std::function<void(const Tensor&)> on_packed;
};

/// The weights and the bias of a product, by output channel. This is what gets packed.
class Filters {
 public:
  /// `weights` is a view whose first axes run through the `channels`, and whose others run through the sum. Only if one
  /// axis holds all the channels can they be read a few at a time. `zero_points` is absent, or has one element or one
  /// for each channel.
  Filters(const ProductKind& kind, Tensor weights, int64_t channels, const Tensor& bias, const Tensor& zero_points,
          Packer packer);
  /// With other weights, whose integers have had their zero points subtracted. With more channels, the biases repeat.
  Filters(const Filters& original, Tensor centered);

  static int64_t scratch_bytes(int64_t channels) { return 4 * (channels * 8 + ScratchStack::kGrain); }
  template <class T>
  Temporary<T> temporary(int64_t count) const {
    return {packer.stack, count};
  }

  const Tensor& weights() const { return weights_; }
  int64_t channels() const { return channels_; }
  int64_t depth() const { return weights_.size() / channels_; }

  /// A row for each channel: real values, or integers less their zero points.
  void read(Range channels, float* out) const;
  void read(Range channels, int16_t* out) const;
  /// The largest magnitude that a channel's integer sum can reach, if inputs lie within these distances of their zero.
  int64_t largest_sum(int64_t above, int64_t below) const;
  int64_t largest_bias() const;

  /// Says that the weights of these channels will not be read again.
  void release(Range channels) const;

  Packer packer;
  // Each is as long as there are channels, for the arithmetic that it belongs to.
  Temporary<float> real_bias;
  Temporary<int64_t> integer_bias;
  Temporary<float> multipliers;

 private:
  Tensor rows(Range channels) const;
  void read_integer_bias(const ProductKind& kind, const Tensor& bias);

  Temporary<int16_t> zero_points_;
  Tensor weights_;
  int64_t channels_;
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

}  // namespace ferrule::cpu
