#include "backends/cpu/product/filters.h"

#include <utility>

#include "backends/cpu/numbers.h"
#include "base/mapped_file.h"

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

Filters::Filters(const ProductKind& kind, Tensor weights, const Tensor& bias, const Tensor& zero_points)
    : weights_(std::move(weights)) {
  if (kind.is_real()) {
    real_bias.resize(channels());
    if (bias) read_floats(bias, real_bias.data());
    // Blocks that span channels cannot be read a few channels at a time.
    const Quantization* scales = weights_.type().quantization();
    if (scales && scales->block_size > 1 && scales->axis == 0) weights_ = converted(weights_, DataType::Float32);
    return;
  }
  zero_points_ = zero_points_of(kind.weights, zero_points);
  weights_ = weights_.reinterpret(weights_.data_type());
  if (kind.arithmetic == Arithmetic::Integer) {
    integer_bias = bias ? integers(bias) : Ints(channels());
    return;
  }
  Requantization constants(kind.input, kind.weights, bias, kind.output, channels());
  integer_bias = std::move(constants.bias);
  multipliers = std::move(constants.multipliers);
}

Filters Filters::with_weights(Tensor centered) const {
  Filters other = *this;
  other.weights_ = std::move(centered);
  other.zero_points_ = {0};
  const auto repeat = [&](auto& list) {
    for (size_t c = list.size(); !list.empty() && std::cmp_less(c, other.channels()); ++c)
      list.push_back(list[c - channels()]);
  };
  repeat(other.real_bias);
  repeat(other.integer_bias);
  repeat(other.multipliers);
  return other;
}

void Filters::read(Range channels, float* out) const {
  read_floats(weights_.slice(0, channels.begin, channels.size()), out);
}

void Filters::read(Range channels, int16_t* out) const {
  const Tensor rows = weights_.slice(0, channels.begin, channels.size());
  const int64_t length = depth();
  const auto subtract = [&](const auto* stored) {
    for (int64_t c = channels.begin; c < channels.end; ++c, stored += length, out += length) {
      const auto zero_point = static_cast<int16_t>(zero_points_[c % zero_points_.size()]);
      for (int64_t k = 0; k < length; ++k) out[k] = static_cast<int16_t>(stored[k] - zero_point);
    }
  };
  if (size_of(rows.type()) != 1) return subtract(integers(rows).data());
  const Tensor dense = rows.contiguous();
  is_unsigned(rows.data_type()) ? subtract(dense.data<const uint8_t>()) : subtract(dense.data<const int8_t>());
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

void release(const Tensor& tensor) {
  int64_t first = tensor.offset();
  int64_t last = first;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t span = (tensor.shape()[axis] - 1) * tensor.strides()[axis];
    (span < 0 ? first : last) += span;
  }
  const int bits = bit_width(tensor.data_type());
  release_pages(bytes_of(tensor.storage()) + first * bits / 8, (last - first + 1) * bits / 8);
}

}  // namespace ferrule::cpu
