#include "backends/cpu/filters.h"

#include <utility>

#include "backends/cpu/large_biases.h"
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

gemm::Types ProductKind::gemm_types() const {
  if (is_real())
    return {.a = coding_of(input).number, .allows_16_bit = allows_16_bit, .gives_float16 = output == DataType::Float16};
  const auto is_middle = [&](int32_t zero_point) { return zero_point == (is_unsigned(weights.data_type()) ? 8 : 0); };
  const bool are_nibbles = bit_width(weights.data_type()) == 4 && is_quantized(weights) &&
                           std::ranges::all_of(weights.quantization()->zero_points, is_middle);
  gemm::Types types{
      .arithmetic = arithmetic == Arithmetic::Integer ? gemm::Arithmetic::Integer : gemm::Arithmetic::Requantized,
      .a = coding_of(input).number,
      .a_zero_point = input_zero_point};
  if (weights_are_bytes) types.b_bits = are_nibbles ? 4 : 8;
  return types;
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

Filters::Filters(Arithmetic arithmetic, Tensor weights, int64_t channels, Packer packer)
    : arithmetic_(arithmetic),
      real_bias_(packer.stack, arithmetic == Arithmetic::Real ? channels : 0),
      integer_bias_(packer.stack, arithmetic == Arithmetic::Real ? 0 : channels),
      multipliers_(packer.stack, arithmetic == Arithmetic::Requantized ? channels : 0),
      zero_points_(packer.stack, std::ssize(integer_bias_)),
      weights_(std::move(weights)),
      channels_(channels) {
  k = weights_.size() / channels;
  real_bias = real_bias_;
  integer_bias = integer_bias_;
  multipliers = multipliers_;
  threads = packer.threads;
  stack = threads == 1 ? packer.stack : nullptr;
}

Filters::Filters(const ProductKind& kind, Tensor weights, int64_t channels, const Tensor& bias,
                 const Tensor& zero_points, Packer packer)
    : Filters(kind.arithmetic, std::move(weights), channels, packer) {
  if (kind.is_real()) {
    std::ranges::fill(real_bias_, 0);
    if (bias) read_floats(bias, real_bias_.data());
    // Blocks that span channels cannot be read a few channels at a time.
    const Quantization* scales = weights_.type().quantization();
    if (scales && scales->block_size > 1 && scales->axis == 0) weights_ = converted(weights_, DataType::Float32);
    return;
  }
  weights_ = weights_.reinterpret(weights_.data_type());
  read_integer_bias(kind, bias);
  for (size_t c = 0; c < multipliers.size(); ++c) {
    multipliers_[c] = channel_multiplier(kind.input, kind.weights, kind.output, static_cast<int64_t>(c));
  }
  if (zero_points) {
    read_integers(zero_points.reshape({zero_points.size()}).broadcast({channels}), zero_points_.data());
  } else if (const Quantization* given = kind.weights.quantization()) {
    for (int64_t c = 0; c < channels; ++c)
      zero_points_[c] = static_cast<int16_t>(given->zero_points[c % given->zero_points.size()]);
  } else {
    std::ranges::fill(zero_points_, 0);
  }
  // Weights that come with each run are not worth the search.
  if (kind.arithmetic == Arithmetic::Requantized && !packer.stack) shrink_large_biases(kind);
}

void Filters::shrink_large_biases(const ProductKind& kind) {
  const IntegerRange range = range_of(kind.input.data_type());
  const int64_t above = range.highest - kind.input_zero_point;
  const int64_t below = kind.input_zero_point - range.lowest;
  std::vector<int16_t> row;
  for (int64_t c = 0; c < channels_; ++c) {
    if (integer_bias_[c] < kLargeBias && integer_bias_[c] > -kLargeBias) continue;
    int64_t largest = k * 255 * std::max(above, below);
    if (weights_.shape()[0] == channels_) {
      row.resize(k);
      read({c, c + 1}, row.data());
      largest = gemm::WeightSums(row).largest(above, below);
    }
    const ChannelScaling scaling = with_smaller_bias({integer_bias_[c], multipliers_[c]}, largest, kind.output);
    integer_bias_[c] = scaling.bias;
    multipliers_[c] = scaling.multiplier;
  }
}

Filters::Filters(const Filters& original, const Tensor& centered)
    : Filters(original.arithmetic_, centered, centered.shape()[0], {original.threads, original.stack}) {
  const auto repeat = [](const auto& from, auto& to) {
    for (size_t c = 0; c < to.size(); ++c) to[c] = from[c % from.size()];
  };
  repeat(original.real_bias, real_bias_);
  repeat(original.integer_bias, integer_bias_);
  repeat(original.multipliers, multipliers_);
  std::ranges::fill(zero_points_, 0);
}

void Filters::read_integer_bias(const ProductKind& kind, const Tensor& bias) {
  std::ranges::fill(integer_bias_, 0);
  if (!bias) return;
  if (!is_real(bias.type())) return read_integers(bias, integer_bias_.data());
  const auto values = temporary<double>(channels_);
  read_reals(bias, values.data());
  for (int64_t c = 0; c < channels_; ++c) {
    integer_bias_[c] = kind.arithmetic == Arithmetic::Requantized
                           ? bias_in_units_of_sum(values[c], kind.input, kind.weights, c)
                           : static_cast<int64_t>(values[c]);
  }
}

Tensor Filters::stored(Range channels) const {
  const Tensor all = weights_.reinterpret(weights_.data_type());
  return channels.size() == channels_ ? all : all.slice(0, channels.begin, channels.size());
}

void Filters::read(Range channels, float* out) const {
  read_floats(channels.size() == channels_ ? weights_ : weights_.slice(0, channels.begin, channels.size()), out);
}

void Filters::read(Range channels, int16_t* out) const {
  const Tensor rows = stored(channels);
  const int64_t length = k;
  const auto subtract = [&](const auto* row) {
    for (int64_t c = channels.begin; c < channels.end; ++c, row += length, out += length) {
      const int16_t zero_point = zero_points_[c];
      for (int64_t i = 0; i < length; ++i) out[i] = static_cast<int16_t>(row[i] - zero_point);
    }
  };
  if (size_of(rows.type()) == 1 && rows.is_contiguous()) {
    return is_unsigned(rows.data_type()) ? subtract(rows.data<const uint8_t>()) : subtract(rows.data<const int8_t>());
  }
  read_integers(rows, out);
  subtract(out);
}

std::optional<gemm::FloatMatrix> Filters::floats() const {
  const std::optional<Shape> strides = reshaped_strides(weights_, {channels_, k});
  if (!strides || weights_.type() != DataType::Float32) return std::nullopt;
  return gemm::FloatMatrix{bytes_of(weights_.data()), k, (*strides)[1] * 4, (*strides)[0] * 4};
}

std::optional<gemm::FloatMatrix> Filters::floats_with_taps_innermost(int64_t& taps) const {
  if (weights_.type() != DataType::Float32 || weights_.rank() <= 2) return std::nullopt;
  taps = k / weights_.shape().back();
  const std::optional<Shape> strides = reshaped_strides(weights_, {channels_, taps, k / taps});
  if (!strides || (*strides)[1] != 1 || (*strides)[2] != taps) return std::nullopt;
  return gemm::FloatMatrix{bytes_of(weights_.data()), k, 4, (*strides)[0] * 4};
}

Number Filters::float_type() const {
  // As with blocks, only a matrix product is bound by reading its weights.
  if (weights_.rank() != 2) return Number::Float;
  if (weights_.type() == DataType::Float16) return Number::Float16;
  return weights_.type() == DataType::BFloat16 ? Number::BFloat16 : Number::Float;
}

std::optional<gemm::Blocks> Filters::blocks() const {
  const int bits = bit_width(weights_.data_type());
  // A matrix product is often bound by reading its weights. A convolution reuses them, and would widen them again.
  if (!is_quantized(weights_.type()) || bits > (weights_.rank() == 2 ? 8 : 4)) return std::nullopt;
  const Quantization& given = *weights_.type().quantization();
  const bool by_channel = given.per_tensor() || (given.block_size == 0 && given.axis == 0);
  const bool blocks_follow_on = given.block_size > 0 && given.axis + size_t{1} == weights_.rank() &&
                                (weights_.rank() == 2 || weights_.shape().back() % given.block_size == 0);
  if (!by_channel && !blocks_follow_on) return std::nullopt;
  return gemm::Blocks{.bits = bits,
                      .lowest = static_cast<int32_t>(range_of(weights_.data_type()).lowest),
                      .rows = by_channel ? k : given.block_size,
                      .scales = given.scales,
                      .zero_points = given.zero_points};
}

void Filters::read_codes(Range channels, uint8_t* out) const {
  const Tensor rows = stored(channels);
  const int64_t lowest = range_of(weights_.data_type()).lowest;
  if (bit_width(rows.data_type()) == 4 && rows.is_contiguous() && (rows.offset() | rows.size()) % 2 == 0) {
    const uint8_t* pairs = static_cast<const uint8_t*>(rows.storage()) + rows.offset() / 2;
    const uint8_t signs = lowest < 0 ? 0x88 : 0;
    for (int64_t i = 0, count = rows.size() / 2; i < count; ++i) {
      const uint8_t pair = pairs[i] ^ signs;
      out[2 * i] = pair & 15;
      out[2 * i + 1] = pair >> 4;
    }
    return;
  }
  const auto numbers = temporary<int16_t>(channels.size() * k);
  read_integers(rows, numbers.data());
  std::ranges::transform(numbers, out, [&](int16_t number) { return static_cast<uint8_t>(number - lowest); });
}

int64_t Filters::largest_sum(int64_t above, int64_t below) const {
  std::vector<int16_t> row(k);
  int64_t largest = 0;
  for (int64_t c = 0; c < channels(); ++c) {
    read({c, c + 1}, row.data());
    largest = std::max(largest, gemm::WeightSums(row).largest(above, below));
  }
  return largest;
}

int64_t Filters::largest_bias() const {
  const auto [lowest, highest] = std::ranges::minmax(integer_bias);
  return std::max(highest, -std::max(lowest, -INT64_MAX));
}

}  // namespace ferrule::cpu
