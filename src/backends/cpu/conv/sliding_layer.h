#pragma once

#include "backends/cpu/conv/layer.h"
#include "backends/cpu/numbers.h"

// Layers that keep their channels apart, or in small groups: depthwise convolutions and pools.
namespace ferrule::cpu {

inline const Kernels& kernels_for_channels(const Kernels& kernels, int64_t channels) {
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
                .output_stage = output_stage_,
                .line_step = y.dilation == 1 ? y.stride : 0};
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
  void for_each_lane(int64_t lanes, Visit visit) const {
    for (int64_t next = 0; next < channels_; next += lanes) {
      const int64_t first = std::min(next, std::max<int64_t>(channels_ - lanes, 0));
      for (int64_t c = first; c < std::min(first + lanes, channels_); ++c) visit(c, next, c - first);
    }
  }

  /// Calls a depthwise kernel, on windows without gaps if that can be arranged.
  static void slide_in_phases(void (*kernel)(const Slide&, const std::byte*), const Slide& slide,
                              const std::byte* weights) {
    if (slide.dilation == 1 || slide.stride > 1 || slide.out_pixels < 4 * slide.dilation) {
      return kernel(slide, weights);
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
      kernel(phase, weights);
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

}  // namespace ferrule::cpu
