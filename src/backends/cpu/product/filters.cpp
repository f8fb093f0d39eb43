#include "backends/cpu/product/filters.h"

#include <utility>

#include "backends/cpu/numbers.h"

namespace ferrule::cpu {
namespace {

bool is_small_integer(const ElementType& type) {
  return !is_float(type.data_type()) && bit_width(type.data_type()) <= 8;
}

/// Of the weights: one, or one for each channel.
Ints zero_points_of(const ElementType& type, const Tensor& given) {
  if (given) return integers(given);
  if (!is_quantized(type)) return {0};
  return {type.quantization()->zero_points.begin(), type.quantization()->zero_points.end()};
}

bool varies_only_along(const Value* zero_points, size_t rank, size_t axis) {
  for (size_t k = 0; k < zero_points->rank(); ++k) {
    if (zero_points->shape[k] != 1 && k + rank - zero_points->rank() != axis) return false;
  }
  return true;
}

}  // namespace

ProductKind::ProductKind(const Node& node, size_t channel_axis)
    : input(node.input(kInput)->type), output(node.output()->type), weights(node.input(kWeights)->type) {
  arithmetic = arithmetic_of(input, weights, channel_axis, output);
  if (is_real()) {
    input = output = DataType::Float32;
    return;
  }
  input_zero_point = zero_point_of(input);
  if (const Value* given = node.input(kInputZeroPoint)) {
    zero_points_vary = !given->data || given->data.size() != 1;
    if (!zero_points_vary) input_zero_point = static_cast<int32_t>(integers(given->data)[0]);
  }
  const Value* given = node.input(kWeightZeroPoint);
  const IntegerRange range = range_of(weights.data_type());
  const auto fits = [&](int64_t zero_point) {
    return range.lowest - zero_point >= -128 && range.highest - zero_point < 128;
  };
  weights_are_bytes =
      (!given || given->data) && std::ranges::all_of(zero_points_of(weights, given ? given->data : Tensor()), fits);
}

std::string product_refusal(const Node& node, size_t channel_axis) {
  const Value* input = node.input(kInput);
  const Value* weights = node.input(kWeights);
  const Value* bias = node.input(kBias);
  const Value* input_zero = node.input(kInputZeroPoint);
  const Value* weight_zero = node.input(kWeightZeroPoint);
  const ElementType& output = node.output()->type;
  bool fits = false;
  switch (arithmetic_of(input->type, weights->type, channel_axis, output)) {
    case Arithmetic::Real: {
      const auto is_readable = [](const Value* operand) {
        return !operand || (is_real(operand->type) && (operand->data || is_like_floats(operand->type)));
      };
      fits = is_like_floats(input->type) && is_like_floats(output) && is_readable(weights) && is_readable(bias);
      break;
    }
    case Arithmetic::Requantized:
      fits = is_coded(input->type) && is_coded(output) && is_small_integer(weights->type);
      break;
    case Arithmetic::Integer:
      fits = size_of(input->type) == 1 && is_small_integer(weights->type) && output == DataType::Int32 &&
             (!input_zero || input_zero->type == input->type) &&
             (!weight_zero ||
              (is_small_integer(weight_zero->type) && varies_only_along(weight_zero, weights->rank(), channel_axis)));
  }
  fits &= weights->data || size_of(weights->type) > 0;
  return fits ? "" : text("it cannot multiply ", input->type, " by ", weights->type, " into ", output);
}

Filters::Filters(const ProductKind& kind, Tensor weights, int64_t channels, const Tensor& bias,
                 const Tensor& zero_points, Packer packer)
    : packer{packer.threads, packer.threads == 1 ? packer.stack : nullptr, std::move(packer.on_packed)},
      real_bias(temporary<float>(kind.is_real() ? channels : 0)),
      integer_bias(temporary<int64_t>(kind.is_real() ? 0 : channels)),
      multipliers(temporary<float>(kind.arithmetic == Arithmetic::Requantized ? channels : 0)),
      zero_points_(temporary<int16_t>(kind.is_real() ? 0 : channels)),
      weights_(std::move(weights)),
      channels_(channels) {
  if (kind.is_real()) {
    std::ranges::fill(real_bias, 0);
    if (bias) read_floats(bias, real_bias.data());
    // Blocks that span channels cannot be read a few channels at a time.
    const Quantization* scales = weights_.type().quantization();
    if (scales && scales->block_size > 1 && scales->axis == 0) weights_ = converted(weights_, DataType::Float32);
    return;
  }
  weights_ = weights_.reinterpret(weights_.data_type());
  read_integer_bias(kind, bias);
  for (size_t c = 0; c < multipliers.size(); ++c) {
    multipliers[c] = channel_multiplier(kind.input, kind.weights, kind.output, static_cast<int64_t>(c));
  }
  if (zero_points) {
    read_integers(zero_points.reshape({zero_points.size()}).broadcast({channels}), zero_points_.data());
  } else if (const Quantization* given = kind.weights.quantization()) {
    for (int64_t c = 0; c < channels; ++c)
      zero_points_[c] = static_cast<int16_t>(given->zero_points[c % given->zero_points.size()]);
  } else {
    std::ranges::fill(zero_points_, 0);
  }
}

Filters::Filters(const Filters& original, Tensor centered)
    : packer(original.packer),
      real_bias(temporary<float>(original.real_bias.empty() ? 0 : centered.shape()[0])),
      integer_bias(temporary<int64_t>(original.integer_bias.empty() ? 0 : centered.shape()[0])),
      multipliers(temporary<float>(original.multipliers.empty() ? 0 : centered.shape()[0])),
      zero_points_(temporary<int16_t>(std::ssize(integer_bias))),
      weights_(std::move(centered)),
      channels_(weights_.shape()[0]) {
  const auto repeat = [](const auto& from, auto& to) {
    for (size_t c = 0; c < to.size(); ++c) to[c] = from[c % from.size()];
  };
  repeat(original.real_bias, real_bias);
  repeat(original.integer_bias, integer_bias);
  repeat(original.multipliers, multipliers);
  std::ranges::fill(zero_points_, 0);
}

void Filters::read_integer_bias(const ProductKind& kind, const Tensor& bias) {
  std::ranges::fill(integer_bias, 0);
  if (!bias) return;
  if (!is_real(bias.type())) return read_integers(bias, integer_bias.data());
  const auto values = temporary<double>(channels_);
  read_reals(bias, values.data());
  for (int64_t c = 0; c < channels_; ++c) {
    integer_bias[c] = kind.arithmetic == Arithmetic::Requantized
                          ? bias_in_units_of_sum(values[c], kind.input, kind.weights, c)
                          : static_cast<int64_t>(values[c]);
  }
}

Tensor Filters::rows(Range channels) const {
  return channels.size() == channels_ ? weights_ : weights_.slice(0, channels.begin, channels.size());
}

void Filters::read(Range channels, float* out) const { read_floats(rows(channels), out); }

void Filters::read(Range channels, int16_t* out) const {
  const Tensor stored = rows(channels);
  const int64_t length = depth();
  const auto subtract = [&](const auto* row) {
    for (int64_t c = channels.begin; c < channels.end; ++c, row += length, out += length) {
      const int16_t zero_point = zero_points_[c];
      for (int64_t k = 0; k < length; ++k) out[k] = static_cast<int16_t>(row[k] - zero_point);
    }
  };
  if (size_of(stored.type()) == 1 && stored.is_contiguous()) {
    return is_unsigned(stored.data_type()) ? subtract(stored.data<const uint8_t>())
                                           : subtract(stored.data<const int8_t>());
  }
  read_integers(stored, out);
  subtract(out);
}

void Filters::release(Range channels) const {
  const bool lies_by_channel = weights_.strides()[0] == depth();
  if (packer.on_packed && lies_by_channel)
    packer.on_packed(weights_.reinterpret(weights_.data_type()).slice(0, channels.begin, channels.size()));
}

int64_t Filters::largest_sum(int64_t above, int64_t below) const {
  std::vector<int16_t> row(depth());
  int64_t largest = 0;
  for (int64_t c = 0; c < channels(); ++c) {
    read({c, c + 1}, row.data());
    largest = std::max(largest, WeightSums(row).largest(above, below));
  }
  return largest;
}

int64_t Filters::largest_bias() const {
  const auto [lowest, highest] = std::ranges::minmax(integer_bias);
  return std::max(highest, -std::max(lowest, -INT64_MAX));
}

WeightSums::WeightSums(std::span<const int16_t> row) {
  // So few weights of 9 bits sum in 16, which makes for the fastest vector code.
  constexpr size_t kAtOnce = 128;
  for (size_t first = 0; first < row.size(); first += kAtOnce) {
    int16_t all = 0;
    int16_t positives = 0;
    for (const int16_t weight : row.subspan(first, std::min(kAtOnce, row.size() - first))) {
      all += weight;
      positives += std::max<int16_t>(weight, 0);
    }
    positive += positives;
    negative += positives - all;
  }
}

}  // namespace ferrule::cpu
