#include "ops/product.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "tensor/elements.h"

namespace ferrule {
namespace {

size_t zero_point_input(ProductInput operand) { return operand == kInput ? kInputZeroPoint : kWeightZeroPoint; }

void check_zero_points(const Inference& in, ProductInput index) {
  if (!in.has(zero_point_input(index))) return;
  const TensorInfo& operand = in.input(index);
  const TensorInfo& zero_points = in.input(zero_point_input(index));
  require(!is_real(operand.type) && !is_real(zero_points.type), "zero points of ", zero_points.type,
          " cannot go with an operand of ", operand.type, ": both must be plain integers");
  require(broadcasts_to(zero_points.shape, operand.shape), "zero points of shape ", zero_points.shape,
          " do not suit an operand of shape ", operand.shape);
}

/// The weights' scales repeat from group to group where there are fewer of them than channels.
float channel_scale(const ElementType& weights, int64_t channel) {
  if (!weights.quantization()) return 1;
  const std::vector<float>& scales = weights.quantization()->scales;
  return scales[channel % scales.size()];
}

/// The real value of 1 in a channel's sum.
float sum_unit(const ElementType& input, const ElementType& weights, int64_t channel) {
  return scale_of(input) * channel_scale(weights, channel);
}

int64_t wrapping_sum(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }

}  // namespace

Arithmetic arithmetic_of(const ElementType& input, const ElementType& weights, size_t channel_axis,
                         const ElementType& output) {
  if (!is_real(input) && !is_real(weights)) return Arithmetic::Integer;
  const auto has_one_scale = [](const ElementType& type) { return is_quantized(type) && is_uniform(type); };
  if (!has_one_scale(input) || !has_one_scale(output) || !is_quantized(weights)) return Arithmetic::Real;
  const Quantization& scales = *weights.quantization();
  const bool per_channel = scales.block_size == 0 && static_cast<size_t>(scales.axis) == channel_axis;
  return scales.per_tensor() || per_channel ? Arithmetic::Requantized : Arithmetic::Real;
}

ElementType product_type(const Inference& in, Dim channels) {
  const ElementType& input = in.input(kInput).type;
  const ElementType& weights = in.input(kWeights).type;
  const bool integer = !is_real(input) && !is_real(weights);
  require(input != DataType::Bool && weights != DataType::Bool && (integer || is_real(input)), "cannot multiply ",
          input, " by ", weights);
  check_zero_points(in, kInput);
  check_zero_points(in, kWeights);
  if (in.has(kBias)) {
    const TensorInfo& bias = in.input(kBias);
    require(bias.rank() == 1 && !conflict(bias.shape[0], channels), "a bias of shape ", bias.shape, " does not suit ",
            channels, " output channels");
    require(!integer || !is_real(bias.type), "a product of integers cannot take a bias of ", bias.type);
  }
  if (!integer) return input.quantization() ? DataType::Float32 : input;
  return bit_width(input.data_type()) <= 8 ? DataType::Int32 : input;
}

float channel_multiplier(const ElementType& input, const ElementType& weights, const ElementType& output,
                         int64_t channel) {
  return requantization_multiplier(scale_of(input), channel_scale(weights, channel), scale_of(output));
}

int64_t bias_in_units_of_sum(double bias, const ElementType& input, const ElementType& weights, int64_t channel) {
  const double units = std::nearbyint(bias / sum_unit(input, weights, channel));
  return std::isnan(units) ? 0 : static_cast<int64_t>(std::clamp(units, -0x1p62, 0x1p62));
}

Requantization::Requantization(const ElementType& input, const ElementType& weights, const Tensor& bias_tensor,
                               const ElementType& output, int64_t channels)
    : bias(channels), multipliers(channels) {
  for (int64_t c = 0; c < channels; ++c) multipliers[c] = channel_multiplier(input, weights, output, c);
  if (!bias_tensor) return;
  if (!is_real(bias_tensor.type())) {
    bias = integers(bias_tensor);
    return;
  }
  const Reals values = reals(bias_tensor);
  for (int64_t c = 0; c < channels; ++c) bias[c] = bias_in_units_of_sum(values[c], input, weights, c);
}

double dot(const double* a, const double* b, int64_t count) {
  // With several sums, an addition need not wait for the one before it.
  std::array<double, 4> sums{};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    sums = {sums[0] + a[i] * b[i], sums[1] + a[i + 1] * b[i + 1], sums[2] + a[i + 2] * b[i + 2],
            sums[3] + a[i + 3] * b[i + 3]};
  }
  double sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
  for (; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

int64_t dot(const int64_t* a, const int64_t* b, int64_t count) {
  uint64_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += static_cast<uint64_t>(a[i]) * b[i];
  return static_cast<int64_t>(sum);
}

Ints centered_integers(const Tensor& tensor, const Tensor& zero_points) {
  Ints values;
  if (const Quantization* quantization = tensor.type().quantization()) {
    // With scales of 1, dequantising only subtracts the zero points, however they are laid out.
    Quantization offsets = *quantization;
    std::fill(offsets.scales.begin(), offsets.scales.end(), 1.0F);
    const Reals centered = reals(tensor.reinterpret({tensor.data_type(), std::move(offsets)}));
    values.reserve(centered.size());
    for (const double value : centered) values.push_back(static_cast<int64_t>(std::clamp(value, -0x1p62, 0x1p62)));
  } else {
    values = integers(tensor);
  }
  if (zero_points) {
    const Ints offsets = integers(zero_points.broadcast(tensor.shape()));
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<int64_t>(static_cast<uint64_t>(values[i]) - offsets[i]);
    }
  }
  return values;
}

Ints integer_operand(const Evaluation& io, ProductInput index) {
  const size_t zero_points = zero_point_input(index);
  return centered_integers(io.input(index), io.has(zero_points) ? io.input(zero_points) : Tensor());
}

Reals real_operand(const Evaluation& io, ProductInput index) {
  if (!io.has(zero_point_input(index))) return reals(io.input(index));
  const Ints centered = integer_operand(io, index);
  return {centered.begin(), centered.end()};
}

void finish_product(const Evaluation& io, Reals& sums) {
  if (io.has(kBias)) {
    Reals bias = reals(io.input(kBias));
    const ElementType& input = io.input(kInput).type();
    if (is_quantized(input) && !is_real(io.input(kBias).type())) {
      for (int64_t c = 0; c < std::ssize(bias); ++c) bias[c] *= sum_unit(input, io.input(kWeights).type(), c);
    }
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += bias[i % bias.size()];
  }
  store(io.output(), sums);
}

void finish_product(const Evaluation& io, Ints& sums) {
  const Tensor& out = io.output();
  const Tensor bias = io.has(kBias) ? io.input(kBias) : Tensor();
  const int64_t channels = out.shape().back();
  if (is_quantized(io.input(kInput).type())) {
    const Requantization constants(io.input(kInput).type(), io.input(kWeights).type(), bias, out.type(), channels);
    const IntegerRange range = range_of(out.data_type());
    for (size_t i = 0; i < sums.size(); ++i) {
      const size_t c = i % channels;
      sums[i] = requantize(wrapping_sum(sums[i], constants.bias[c]), constants.multipliers[c],
                           zero_point_of(out.type()), range);
    }
  } else if (bias) {
    const Ints offsets = integers(bias);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = wrapping_sum(sums[i], offsets[i % channels]);
  }
  store(out, sums);
}

}  // namespace ferrule
