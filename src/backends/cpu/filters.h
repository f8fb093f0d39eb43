#pragma once

#include <functional>

#include "backends/cpu/work.h"
#include "gemm/gemm.h"
#include "graph/graph.h"
#include "ops/product.h"

namespace ferrule::cpu {

/// What the types of a convolution or a matrix product mean to the kernels.
struct ProductKind {
  /// `channel_axis` is the axis of the weights that runs along the output channels.
  ProductKind(const Node& node, size_t channel_axis);
  /// For floats by weights of that type.
  explicit ProductKind(ElementType real_weights) : arithmetic(Arithmetic::Real), weights(std::move(real_weights)) {}

  bool is_real() const { return arithmetic == Arithmetic::Real; }
  bool has_halves() const { return is_real() && (input == DataType::Float16 || output == DataType::Float16); }
  gemm::Types gemm_types() const;

  Arithmetic arithmetic;
  /// For real arithmetic these two are float32, whatever the node's own are, unless the layer keeps float16.
  ElementType input;
  ElementType output;
  ElementType weights;
  /// Whether the input's zero points come with each run, in place of `input_zero_point`.
  bool zero_points_vary = false;
  int32_t input_zero_point = 0;
  /// Whether int8 holds every weight less its zero point.
  bool weights_are_bytes = false;
  /// Whether real operands may be rounded to float16 or bfloat16.
  bool allows_16_bit = false;
};

/// Why the kernels cannot take a product's types; empty if they can.
std::string product_refusal(const Node& node, size_t channel_axis);

/// Who packs weights. One thread with a stack of `Filters::scratch_bytes` and a layer's `packing_bytes` allocates
/// nothing.
struct Packer {
  int threads = 1;
  ScratchStack* stack = nullptr;
};

/// A node's weights and bias, as the matrix B: a column for each output channel.
class Filters final : public gemm::Weights {
 public:
  /// `weights` is a view whose first axes run through the `channels`, and whose others run through K. Only if one axis
  /// holds all the channels can they be read a few at a time. `zero_points` is absent, or has one element or one for
  /// each channel.
  Filters(const ProductKind& kind, Tensor weights, int64_t channels, const Tensor& bias, const Tensor& zero_points,
          Packer packer);
  /// With other weights, whose integers have had their zero points subtracted. With more channels, the biases repeat.
  Filters(const Filters& original, const Tensor& centered);

  static int64_t scratch_bytes(int64_t channels) { return 4 * (channels * 8 + ScratchStack::kGrain); }
  int64_t channels() const { return channels_; }

  void read(Range channels, float* out) const override;
  void read(Range channels, int16_t* out) const override;
  std::optional<gemm::FloatMatrix> floats() const override;
  std::optional<gemm::FloatMatrix> floats_with_taps_innermost(int64_t& taps) const override;
  simd::Number float_type() const override;
  std::optional<gemm::Blocks> blocks() const override;
  void read_codes(Range channels, uint8_t* out) const override;
  bool takes_releases() const override { return on_packed && weights_.strides()[0] == k; }
  void release(Range channels) const override { on_packed(stored(channels)); }

  /// The largest magnitude that a channel's integer sum can reach, if inputs lie within these distances of their zero.
  int64_t largest_sum(int64_t above, int64_t below) const;
  int64_t largest_bias() const;

  /// To be set only for a layer that reads the weights once. It is told of each part that has been packed.
  std::function<void(const Tensor&)> on_packed;

 private:
  /// Makes room for the constants of each channel, and leaves them to be filled in.
  Filters(Arithmetic arithmetic, Tensor weights, int64_t channels, Packer packer);
  /// The weights of some channels with no scales, which a view would have to copy.
  Tensor stored(Range channels) const;
  void read_integer_bias(const ProductKind& kind, const Tensor& bias);
  void shrink_large_biases(const ProductKind& kind);

  Arithmetic arithmetic_;
  Temporary<float> real_bias_;
  Temporary<int64_t> integer_bias_;
  Temporary<float> multipliers_;
  Temporary<int16_t> zero_points_;
  Tensor weights_;
  int64_t channels_;
};

}  // namespace ferrule::cpu
