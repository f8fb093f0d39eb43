#include <bit>
#include <cstring>

#include "backends/cpu/conv/layers.h"
#include "backends/cpu/numbers.h"

// Layers that keep their channels apart, or in small groups: depthwise convolutions and pools.
namespace ferrule::cpu {
namespace {

const Kernels& kernels_for_channels(const Kernels& kernels, int64_t channels) {
  return channels < kernels.lanes && kernels.narrower ? kernels_for_channels(*kernels.narrower, channels) : kernels;
}

class SlidingLayer : public Layer {
 public:
  SlidingLayer(const Kernels& kernels, const ElementType& input, int32_t zero_point, int64_t channels,
               const OutputStage& output_stage)
      : kernels_(kernels_for_channels(kernels, channels)),
        channels_(channels),
        number_(coding_of(input).number),
        zero_point_(zero_point),
        output_stage_(output_stage) {}

  int64_t parts() const override { return std::max<int64_t>(channels_ / kPartChannels, 1); }
  bool parts_share_input() const override { return false; }
  bool prefers_skew() const override { return true; }
  int64_t band_lines(const Geometry& /*geometry*/) const override { return kLinesAtOnce; }

  double cycles_per_pixel(const Geometry& geometry) const override {
    const double taps = static_cast<double>(geometry.y.kernel) * static_cast<double>(geometry.x.kernel);
    return (taps + 2) * static_cast<double>(ceil_div(channels_, kernels_.lanes));
  }

  int64_t scratch_bytes(const Geometry& geometry, int64_t /*lines*/) const override { return table_bytes(geometry); }

  void run(const Piece& piece) const override {
    const auto& [images, y, x, in_channels, out_channels] = piece.geometry;
    const Range channels{piece.parts.begin * kPartChannels,
                         piece.parts.end == parts() ? channels_ : piece.parts.end * kPartChannels};
    const int64_t in_offset = channels.begin * size_of(number_);
    const int64_t out_size = size_of(output_stage_.number);
    auto* table = reinterpret_cast<const std::byte**>(piece.scratch);
    Slide slide{.lines = table,
                .height = y.kernel,
                .width = x.kernel,
                .stride = x.stride,
                .dilation = x.dilation,
                .pad = x.pad_begin,
                .in_pixels = x.input,
                .in_pixel_stride = piece.in.pixel_stride,
                .out_pixels = x.output,
                .out_pixel_stride = piece.out.pixel_stride,
                .channels = channels.size(),
                .number = number_,
                .zero_point = piece.zero_points.data ? piece.zero_points.at(piece.row(0)) : zero_point_,
                .output_stage = output_stage_};
    for (int64_t first = piece.lines.begin; first < piece.lines.end; first += kLinesAtOnce) {
      const Range lines{first, std::min(first + kLinesAtOnce, piece.lines.end)};
      const std::byte** entry = table;
      for (int64_t line = lines.begin; line < lines.end; ++line) {
        for (int64_t tap = 0; tap < y.kernel; ++tap) {
          const int64_t position = y.position(line, tap);
          *entry++ = position >= 0 && position < y.input ? piece.in.line(position) + in_offset : nullptr;
        }
      }
      slide.line_count = lines.size();
      slide.out = {piece.out.line(first) + channels.begin * out_size, piece.out.line_stride};
      slide_over(slide, piece, lines, channels);
      piece.apply_epilogue(lines, channels, out_size);
      piece.call.may_stop_after(lines.size() * x.output * channels.size() * y.kernel * x.kernel);
    }
  }

 protected:
  static constexpr int64_t kLinesAtOnce = 8;
  static constexpr int64_t kPartChannels = 64;

  static int64_t table_bytes(const Geometry& geometry) {
    return kLinesAtOnce * geometry.y.kernel * int64_t{sizeof(void*)};
  }
  /// Calls `visit(channel, multiple of the lanes that its vector stands for, lane)`. The last vector may overlap
  /// another.
  template <class Visit>
  void for_each_lane(Visit visit) const {
    const int64_t lanes = kernels_.lanes;
    for (int64_t next = 0; next < channels_; next += lanes) {
      const int64_t first = std::min(next, std::max<int64_t>(channels_ - lanes, 0));
      for (int64_t c = first; c < std::min(first + lanes, channels_); ++c) visit(c, next, c - first);
    }
  }

  virtual void slide_over(Slide& slide, const Piece& piece, Range lines, Range channels) const = 0;

  const Kernels& kernels_;
  int64_t channels_;
  Number number_;

 private:
  int32_t zero_point_;
  OutputStage output_stage_;
};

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
    for_each_lane([&](int64_t channel, int64_t vector_start, int64_t lane) {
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
    const std::byte* weights = piece.packed.data + offset_of_channel(channels.begin);
    if (slide.dilation == 1 || slide.stride > 1 || slide.out_pixels < 4 * slide.dilation) {
      return kernels_.depthwise(slide, weights);
    }
    // The pixels that are a dilation apart are an image of their own, in which the window has no gaps.
    const int64_t step = slide.dilation;
    Slide phase = slide;
    phase.dilation = 1;
    phase.in_pixel_stride *= step;
    phase.out_pixel_stride *= step;
    for (int64_t first = 0; first < step; ++first, phase.out.data += slide.out_pixel_stride) {
      phase.pad = -floor_div(first - slide.pad, step);
      const int64_t first_input = first - slide.pad + phase.pad * step;
      phase.line_offset = slide.line_offset + first_input * slide.in_pixel_stride;
      phase.in_pixels = ceil_div(std::max<int64_t>(slide.in_pixels - first_input, 0), step);
      phase.out_pixels = ceil_div(slide.out_pixels - first, step);
      kernels_.depthwise(phase, weights);
    }
  }

  int64_t group_;
  /// Of one channel, over all the inputs that it sees.
  int64_t taps_;
};

class ByteDepthwiseLayer final : public SlidingLayer {
 public:
  explicit ByteDepthwiseLayer(const LayerRecipe& recipe)
      : SlidingLayer(recipe.kernels, recipe.kind.input, recipe.kind.input_zero_point, recipe.shape.groups,
                     recipe.output_stage),
        size_(recipe.shape.width) {
    const Number taken = kernels_.byte_depthwise_input;
    taken_zero_point_ = recipe.kind.input_zero_point + (number_ == taken ? 0 : taken == Number::UInt8 ? 128 : -128);
  }

  static bool suits(const LayerRecipe& recipe, const Window& window) {
    const auto& [kernels, kind, shape, filters, output_stage, input_scales] = recipe;
    return kernels.byte_depthwise && kind.arithmetic == Arithmetic::Requantized && size_of(kind.input) == 1 &&
           kind.weights_are_bytes && shape.groups >= kernels.lanes && shape.height == shape.width &&
           (shape.width == 3 || shape.width == 5) && shape.y_dilation == 1 && shape.x_dilation == 1 &&
           window.stride(0) == window.stride(1) && window.stride(0) <= 2 &&
           filters->largest_sum(255, 255) <= INT32_MAX - filters->largest_bias();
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
    for_each_lane([&](int64_t channel, int64_t vector_start, int64_t lane) {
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

class PoolLayer final : public SlidingLayer {
 public:
  PoolLayer(const Kernels& kernels, const Pool& pool, const ElementType& input, int64_t channels,
            const ElementType& output, const OutputStage& output_stage)
      : SlidingLayer(kernels, input, zero_point_of(input), channels, output_stage),
        kind_(pool.kind),
        count_padding_(pool.count_padding),
        step_ratio_(scale_of(output) / scale_of(input)) {}

  int64_t scratch_bytes(const Geometry& geometry, int64_t /*lines*/) const override {
    return table_bytes(geometry) + (kLinesAtOnce + geometry.x.output) * 4;
  }

 private:
  void fill_divisors(const WindowAxis& axis, Range places, float factor, float* out) const {
    const int64_t begin = count_padding_ ? -axis.pad_begin : 0;
    const int64_t end = axis.input + (count_padding_ ? axis.pad_end : 0);
    for (int64_t place = places.begin; place < places.end; ++place) {
      const bool is_whole = axis.position(place, 0) >= begin && axis.position(place, axis.kernel - 1) < end;
      const int64_t count = is_whole ? axis.kernel : std::max<int64_t>(axis.taps_within(place, begin, end).count, 1);
      *out++ = static_cast<float>(count) * factor;
    }
  }

  void slide_over(Slide& slide, const Piece& piece, Range lines, Range /*channels*/) const override {
    const ScopedDenormals even_among_convolutions(Denormals::Keep);
    if (kind_ == PoolKind::Max) return kernels_.max_pool(slide);
    float* divisors = floats_at(piece.scratch + table_bytes(piece.geometry));
    fill_divisors(piece.geometry.y, lines, step_ratio_, divisors);
    fill_divisors(piece.geometry.x, {0, slide.out_pixels}, 1, divisors + kLinesAtOnce);
    kernels_.average_pool(slide, divisors, divisors + kLinesAtOnce);
  }

  PoolKind kind_;
  bool count_padding_;
  float step_ratio_;
};

}  // namespace

bool suits_depthwise_layer(const LayerRecipe& recipe) {
  const auto& [kernels, kind, shape, filters, output_stage, input_scales] = recipe;
  if (shape.inputs != shape.outputs || shape.groups == 1 || !filters) return false;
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
  if (ByteDepthwiseLayer::suits(recipe, window)) return std::make_unique<ByteDepthwiseLayer>(recipe);
  return std::make_unique<DepthwiseLayer>(recipe);
}

std::unique_ptr<const Layer> make_pool_layer(const Kernels& kernels, const Pool& pool, const ElementType& input,
                                             int64_t channels, const ElementType& output,
                                             const OutputStage& output_stage) {
  return std::make_unique<PoolLayer>(kernels, pool, input, channels, output, output_stage);
}

}  // namespace ferrule::cpu
