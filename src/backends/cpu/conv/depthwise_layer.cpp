#include <bit>
#include <cstring>

#include "backends/cpu/conv/layers.h"
#include "backends/cpu/conv/sliding_layer.h"
#include "base/half.h"

namespace ferrule::cpu {
namespace {

class DepthwiseLayer final : public SlidingLayer {
 public:
  explicit DepthwiseLayer(const LayerRecipe& recipe)
      : SlidingLayer(recipe.kernels, recipe.kind.input, recipe.kind.input_zero_point,
                     recipe.shape.groups * recipe.shape.outputs, recipe.output_stage),
        group_(recipe.shape.inputs),
        taps_(recipe.shape.height * recipe.shape.width * group_) {}

  double cycles_per_pixel(const Geometry& geometry) const override {
    return SlidingLayer::cycles_per_pixel(geometry) * static_cast<double>(group_);
  }

  const char* slow_path(const std::byte* /*packed*/) const override {
    return channels_ < kernels_.lanes ? "it has fewer channels than a vector has lanes" : nullptr;
  }

  int64_t packed_bytes() const override { return offset_of_channel(round_up(channels_, kernels_.lanes)); }
  int64_t packing_bytes() const override { return 2 * (channels_ * taps_ * 4 + kAlignment); }

  void pack(const Filters& filters, std::byte* packed) const override {
    std::memset(packed, 0, packed_bytes());
    const auto taps = filters.temporary<float>(channels_ * taps_);
    if (number_ == Number::Float) {
      filters.read({0, channels_}, taps.data());
      if (group_ > 1) std::ranges::copy(by_turns(taps), taps.begin());
    } else {
      const auto centered = filters.temporary<int16_t>(std::ssize(taps));
      filters.read({0, channels_}, centered.data());
      std::ranges::copy(centered, taps.begin());
    }
    for_each_lane(kernels_.lanes, [&](int64_t channel, int64_t vector_start, int64_t lane) {
      pack_channel(filters, channel, &taps[channel * taps_],
                   floats_at(packed + offset_of_channel(vector_start)) + lane);
    });
  }

 private:
  int64_t offset_of_channel(int64_t channel) const { return channel * (kFirstTap + taps_) * 4; }

  /// From [output, tap, input of the group] to [input, turn, tap], as DepthwiseWeights describes.
  std::vector<float> by_turns(std::span<const float> weights) const {
    std::vector<float> turned;
    turned.reserve(weights.size());
    for (int64_t input = 0; input < channels_; ++input) {
      for (int64_t turn = 0; turn < group_; ++turn) {
        const int64_t output = input ^ turn ^ (turn >> 1);
        for (int64_t k = input % group_; k < taps_; k += group_) turned.push_back(weights[output * taps_ + k]);
      }
    }
    return turned;
  }

  void pack_channel(const Filters& filters, int64_t channel, const float* taps, float* lane) const {
    const auto put = [&](int64_t vector, auto value) {
      lane[vector * kernels_.lanes] =
          size_of(number_) == 2 ? std::bit_cast<float>(static_cast<int32_t>(value)) : static_cast<float>(value);
    };
    float sum = 0;
    for (int64_t t = 0; t < taps_; ++t) {
      put(kFirstTap + t, taps[t]);
      sum += taps[t];
    }
    if (number_ == Number::Float) return put(kLowBias, filters.real_bias[channel]);
    const int64_t bias = filters.integer_bias[channel];
    put(kLowBias, bias & 255);
    put(kHighBias, bias - (bias & 255));
    put(kTapSum, sum);
    if (!filters.multipliers.empty()) lane[kMultiplier * kernels_.lanes] = filters.multipliers[channel];
  }

  void slide_over(Slide& slide, const Piece& piece, Range /*lines*/, Range channels) const override {
    slide.group = group_;
    slide_in_phases(kernels_.depthwise, slide, piece.packed.data + offset_of_channel(channels.begin));
  }

  int64_t group_;
  /// Of one channel, over all the inputs that it sees.
  int64_t taps_;
};

class HalfDepthwiseLayer final : public SlidingLayer {
 public:
  explicit HalfDepthwiseLayer(const LayerRecipe& recipe)
      : SlidingLayer(recipe.kernels, recipe.kind.input, 0, recipe.shape.groups, recipe.output_stage),
        taps_(recipe.shape.height * recipe.shape.width) {}

  double cycles_per_pixel(const Geometry& geometry) const override {
    return SlidingLayer::cycles_per_pixel(geometry) / 2;
  }
  int64_t packed_bytes() const override { return offset_of_channel(round_up(channels_, kHalfChannels)); }

  void pack(const Filters& filters, std::byte* packed) const override {
    std::vector<float> taps(channels_ * taps_);
    filters.read({0, channels_}, taps.data());
    for_each_lane(kHalfChannels, [&](int64_t channel, int64_t vector_start, int64_t lane) {
      uint16_t* out = reinterpret_cast<uint16_t*>(packed + offset_of_channel(vector_start)) + lane;
      out[0] = to_float16(filters.real_bias[channel]);
      for (int64_t t = 0; t < taps_; ++t) out[(1 + t) * kHalfChannels] = to_float16(taps[channel * taps_ + t]);
    });
  }

 private:
  int64_t offset_of_channel(int64_t channel) const { return channel * (1 + taps_) * 2; }

  void slide_over(Slide& slide, const Piece& piece, Range /*lines*/, Range channels) const override {
    slide_in_phases(kernels_.half->depthwise, slide, piece.packed.data + offset_of_channel(channels.begin));
  }

  int64_t taps_;
};

}  // namespace

bool suits_depthwise_layer(const LayerRecipe& recipe) {
  const auto& [kernels, kind, shape, filters, output_stage, input_scales] = recipe;
  if (shape.inputs != shape.outputs || shape.groups == 1 || !filters) return false;
  if (kind.has_halves()) return shape.inputs == 1 && shape.groups >= kHalfChannels;
  // A product would leave most of a vector idle on so small a group.
  if (shape.inputs > 1) {
    return kind.is_real() && std::has_single_bit<uint64_t>(shape.inputs) && shape.inputs < kernels.lanes &&
           shape.groups * shape.inputs >= kernels.lanes;
  }
  if (kind.is_real()) return true;
  if (filters->largest_bias() > INT32_MAX) return false;
  if (size_of(kind.input) == 2) {
    return size_of(kind.output) == 2 && filters->largest_sum(1 << 16, 1 << 16) <= INT32_MAX - filters->largest_bias();
  }
  // Floats hold every whole number up to 2^24. A partial sum has both the inputs' and the zero point's products in it.
  return size_of(kind.output) != 2 && filters->largest_sum(512, 512) < 1 << 24;
}

std::unique_ptr<const Layer> make_depthwise_layer(const LayerRecipe& recipe, const Window& window) {
  if (recipe.kind.has_halves()) return std::make_unique<HalfDepthwiseLayer>(recipe);
  if (auto layer = make_byte_depthwise_layer(recipe, window)) return layer;
  return std::make_unique<DepthwiseLayer>(recipe);
}

}  // namespace ferrule::cpu
