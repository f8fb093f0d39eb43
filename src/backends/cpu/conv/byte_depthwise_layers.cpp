#include <cstring>

#include "backends/cpu/conv/layers.h"
#include "backends/cpu/conv/sliding_layer.h"

// Depthwise convolutions of bytes that are summed as integers.
namespace ferrule::cpu {
namespace {

class ByteDepthwiseLayer final : public SlidingLayer {
 public:
  explicit ByteDepthwiseLayer(const LayerRecipe& recipe)
      : SlidingLayer(recipe.kernels, recipe.kind.input, recipe.kind.input_zero_point, recipe.shape.groups,
                     recipe.output_stage),
        size_(recipe.shape.width) {
    const Number taken = kernels_.byte_depthwise_input;
    taken_zero_point_ = recipe.kind.input_zero_point + (number_ == taken ? 0 : taken == Number::UInt8 ? 128 : -128);
  }

  int64_t packed_bytes() const override { return offset_of_channel(round_up(channels_, kernels_.lanes)); }
  double cycles_per_pixel(const Geometry& geometry) const override {
    return SlidingLayer::cycles_per_pixel(geometry) / 2;
  }

  void pack(const Filters& filters, std::byte* packed) const override {
    std::memset(packed, 0, packed_bytes());
    const int64_t count = size_ * size_;
    std::vector<int16_t> all(channels_ * count);
    filters.read({0, channels_}, all.data());
    for_each_lane(kernels_.lanes, [&](int64_t channel, int64_t vector_start, int64_t lane) {
      const auto place = [&](int64_t vector) {
        return packed + offset_of_channel(vector_start) + (vector * kernels_.lanes + lane) * 4;
      };
      int64_t bias = filters.integer_bias[channel];
      for (int64_t tap = 0; tap < count; ++tap) {
        const int16_t weight = all[channel * count + tap];
        const int64_t byte = tap / size_ + 4 - size_;
        place(kLastLines + tap % size_ + (byte < 0 ? size_ : 0))[std::max<int64_t>(byte, 0)] =
            static_cast<std::byte>(weight);
        bias -= int64_t{taken_zero_point_} * weight;
      }
      const auto wrapped = static_cast<int32_t>(bias);
      std::memcpy(place(kByteBias), &wrapped, 4);
      std::memcpy(place(kByteMultiplier), &filters.multipliers[channel], 4);
    });
  }

 private:
  int64_t offset_of_channel(int64_t channel) const { return channel * (kLastLines + (size_ == 5 ? 2 : 1) * size_) * 4; }

  void slide_over(Slide& slide, const Piece& piece, Range /*lines*/, Range channels) const override {
    kernels_.byte_depthwise(slide, piece.packed.data + offset_of_channel(channels.begin));
  }

  int64_t size_;
  /// Of the input as the kernel multiplies it, which may be with its top bit flipped.
  int32_t taken_zero_point_;
};

/// For NEON's kernels: see EightChannelWeights.
class EightChannelLayer final : public SlidingLayer {
 public:
  EightChannelLayer(const LayerRecipe& recipe, bool by_dot_products)
      : SlidingLayer(recipe.kernels, recipe.kind.input, recipe.kind.input_zero_point, recipe.shape.groups,
                     recipe.output_stage),
        by_dot_products_(by_dot_products),
        taps_(recipe.shape.height * recipe.shape.width),
        signed_zero_point_(recipe.kind.input_zero_point - (number_ == Number::UInt8 ? 128 : 0)) {}

  int64_t packed_bytes() const override { return offset_of_channel(round_up(channels_, kChannels)); }
  double cycles_per_pixel(const Geometry& geometry) const override {
    return SlidingLayer::cycles_per_pixel(geometry) / (by_dot_products_ ? 2 : 1);
  }

  void pack(const Filters& filters, std::byte* packed) const override {
    std::memset(packed, 0, packed_bytes());
    std::vector<int16_t> all(channels_ * taps_);
    filters.read({0, channels_}, all.data());
    const auto taps_of = [&](int64_t channel) { return std::span(&all[channel * taps_], taps_); };
    const auto is_small = [&](int64_t channel) {
      const int64_t largest =
          gemm::WeightSums(taps_of(channel)).largest(127 - signed_zero_point_, signed_zero_point_ + 128);
      return simd::is_small_sum(largest + std::abs(filters.integer_bias[channel]), filters.multipliers[channel]);
    };
    bool are_small = false;
    for_each_lane(kChannels, [&](int64_t channel, int64_t vector_start, int64_t lane) {
      const auto put = [&](int64_t vector, int64_t index, auto value) {
        std::memcpy(packed + offset_of_channel(vector_start) + vector * kVectorBytes + index * sizeof value, &value,
                    sizeof value);
      };
      if (lane == 0) {
        are_small = size_of(number_) == 1;
        for (int64_t c = channel; c < channel + kChannels; ++c) are_small &= is_small(c);
        put(kSumsAreSmall, 0, int32_t{are_small});
      }
      int64_t bias = filters.integer_bias[channel] + (are_small ? simd::kUnitFloatBits : 0);
      for (int64_t tap = 0; tap < taps_; ++tap) {
        const int16_t weight = taps_of(channel)[tap];
        if (by_dot_products_) {
          put(kFirstOfEightTaps + tap % 3 * 2, lane * 4 + tap / 3, static_cast<int8_t>(weight));
          bias -= int64_t{signed_zero_point_} * weight;
        } else {
          put(kFirstOfEightTaps + tap, lane, weight);
        }
      }
      put(kBiases, lane, static_cast<int32_t>(bias));
      put(kMultipliers, lane, filters.multipliers[channel]);
    });
  }

  static constexpr int64_t kChannels = 8;

 private:
  static constexpr int64_t kVectorBytes = 16;

  int64_t offset_of_channel(int64_t channel) const {
    return channel / kChannels * (kFirstOfEightTaps + (by_dot_products_ ? 6 : taps_)) * kVectorBytes;
  }

  void slide_over(Slide& slide, const Piece& piece, Range /*lines*/, Range channels) const override {
    slide_in_phases(by_dot_products_ ? kernels_.dot_depthwise : kernels_.short_depthwise, slide,
                    piece.packed.data + offset_of_channel(channels.begin));
  }

  bool by_dot_products_;
  int64_t taps_;
  /// Of the input with its top bit flipped, if it is unsigned.
  int32_t signed_zero_point_;
};

}  // namespace

std::unique_ptr<const Layer> make_byte_depthwise_layer(const LayerRecipe& recipe, const Window& window) {
  const auto& [kernels, kind, shape, filters, output_stage, input_scales] = recipe;
  if (!kernels.byte_depthwise && !kernels.short_depthwise) return nullptr;
  if (kind.arithmetic != Arithmetic::Requantized) return nullptr;
  const bool has_eight = shape.groups >= EightChannelLayer::kChannels;
  if (size_of(kind.input) == 2) {
    const bool fits =
        kind.input.data_type() == DataType::Int16 && kind.input_zero_point == 0 && output_stage.number == Number::Int16;
    return fits && has_eight && kernels.short_depthwise ? std::make_unique<EightChannelLayer>(recipe, false) : nullptr;
  }
  if (filters->largest_sum(255, 255) > INT32_MAX - filters->largest_bias()) return nullptr;
  const bool is_square = shape.height == shape.width && (shape.width == 3 || shape.width == 5) &&
                         shape.y_dilation == 1 && shape.x_dilation == 1 && window.stride(0) == window.stride(1) &&
                         window.stride(0) <= 2;
  const bool sums_bytes = is_square && kind.weights_are_bytes;
  if (kernels.dot_depthwise && sums_bytes && has_eight && shape.width == 3)
    return std::make_unique<EightChannelLayer>(recipe, true);
  if (kernels.byte_depthwise && sums_bytes && shape.groups >= kernels.lanes)
    return std::make_unique<ByteDepthwiseLayer>(recipe);
  return kernels.short_depthwise && has_eight ? std::make_unique<EightChannelLayer>(recipe, false) : nullptr;
}

}  // namespace ferrule::cpu
