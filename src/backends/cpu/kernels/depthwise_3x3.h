#pragma once

#include "backends/cpu/kernels/pixel_tile.h"
#include "simd/halves.h"

// Depthwise convolution with a window of 3 x 3, for AArch64's 32 registers. One vector of channels slides along a strip
// of output lines. Its weights and the columns that two tiles share stay in registers, so each input is loaded once.
//
//     kept  | new          a b c d      The tile is 2 x 2 outputs here: four sums, which an in-order core needs
//     a  b  | c  d           X X        so as not to wait for any. Then c and d are kept, and the strip moves on.
//     a  b  | c  d           X X
//     a  b  | c  d
//     a  b  | c  d
//
// A `Strip` is the arithmetic. It makes a `Column` from `kLines` pixels, adds that to a tile of `kRows` by `kPixels`,
// and stores the tile.
namespace ferrule::cpu::FERRULE_ISA {

template <class Strip, int Stride>
class StripSlider {
  using Column = typename Strip::Column;
  static constexpr int kLines = (Strip::kRows - 1) * Stride + 3;
  static constexpr int kKept = 3 - Stride;
  static constexpr int kNew = Strip::kPixels * Stride;
  /// After so many tiles the columns are back in their first registers.
  static constexpr int kPeriod = Stride == 1 ? (kKept + kNew) / kNew : 1;

 public:
  /// Outputs `first` to `end` of the lines from `y` on.
  FERRULE_INLINE static void run(const Slide& slide, const std::byte* padding, const std::byte* weights, int64_t y,
                                 int64_t first, int64_t end, int64_t channel) {
    const Strip strip(slide, weights);
    StripSlider slider(slide, padding, y, first * Stride - slide.pad, channel);
    const int64_t step = slide.out_pixel_stride;
    std::byte* out =
        slide.out.data + y * slide.out.stride + first * step + channel * int64_t{sizeof(typename Strip::Element)};
    // A row that does not exist is stored first, and where the real one then is.
    const int64_t row_step = y + 1 < slide.line_count ? slide.out.stride : 0;
    FERRULE_UNROLL
    for (int c = 0; c < kKept; ++c) slider.columns_[c] = slider.template next_column<true>(strip);
    int64_t left = end - first;
    while (left > 0) {
      // Whole tiles whose new columns are all inside the image need no checks.
      int64_t plain = slider.x_ < 0 ? 0 : least(left / Strip::kPixels, (slide.in_pixels - slider.x_) / kNew);
      if (plain > 0) {
        left -= plain * Strip::kPixels;
        slider.x_ += plain * kNew;
        slider.plain_tiles(strip, out, step, row_step, plain);
        if (left == 0) break;
      }
      slider.template tile<true>(strip, out, left > 1 ? step : 0, row_step);
      left -= Strip::kPixels;
    }
  }

 private:
  FERRULE_INLINE StripSlider(const Slide& slide, const std::byte* padding, int64_t y, int64_t x, int64_t channel)
      : x_(x), in_pixels_(slide.in_pixels), padding_(padding) {
    const int64_t offset =
        slide.line_offset + x * slide.in_pixel_stride + channel * int64_t{sizeof(typename Strip::Element)};
    FERRULE_UNROLL
    for (int l = 0; l < kLines; ++l) {
      const std::byte* line = l < 3                      ? slide.lines[3 * y + l]
                              : y + 1 < slide.line_count ? slide.lines[3 * y + 3 + l - Stride]
                                                         : nullptr;
      pixels_[l] = line ? line + offset : padding;
      steps_[l] = line ? slide.in_pixel_stride : 0;
    }
  }

  template <bool Checks>
  FERRULE_INLINE Column next_column(const Strip& strip) {
    const bool is_inside = !Checks || static_cast<uint64_t>(x_++) < static_cast<uint64_t>(in_pixels_);
    const std::byte* from[kLines];
    FERRULE_UNROLL
    for (int l = 0; l < kLines; ++l) {
      from[l] = is_inside ? pixels_[l] : padding_;
      pixels_[l] += steps_[l];
      asm("" : "+r"(pixels_[l]));  // One pointer for each line, and not one for each pixel.
    }
    return strip.read(from);
  }

  template <bool Checks>
  FERRULE_INLINE void tile(const Strip& strip, std::byte*& out, int64_t step, int64_t row_step) {
    auto sums = strip.start();
    FERRULE_UNROLL
    for (int t = 0, loaded = kKept; t < 3; ++t) {
      // With a stride of 2 there are not the registers to load all at once.
      FERRULE_UNROLL
      for (int c = 0; c < kKept + kNew; ++c) {
        if (c < loaded || (Stride > 1 && c > (Strip::kPixels - 1) * Stride + t)) continue;
        columns_[loaded++] = next_column<Checks>(strip);
      }
      strip.add(sums, columns_, t);
    }
    strip.finish(sums, out, step, row_step);
    out += Strip::kPixels * step;
    FERRULE_UNROLL
    for (int c = 0; c < kKept; ++c) columns_[c] = columns_[c + kNew];
  }

  FERRULE_INLINE void plain_tiles(const Strip& strip, std::byte*& out, int64_t step, int64_t row_step, int64_t count) {
    const auto next = [&]() FERRULE_INLINED {
      tile<false>(strip, out, step, row_step);
      return --count > 0;
    };
    while (next() && (kPeriod < 2 || next()) && (kPeriod < 3 || next())) {
    }
  }

  int64_t x_;
  int64_t in_pixels_;
  const std::byte* padding_;
  const std::byte* pixels_[kLines];
  int64_t steps_[kLines];
  Column columns_[kKept + kNew];
};

template <class Strip, int Stride>
void slide_strips(const Slide& given, const std::byte* packed) {
  // The lines of so many pixels stay in the first-level cache while the vectors of a cache line take their turns.
  constexpr int64_t kPixelsAtOnce = 56 / Stride;
  const Slide slide = given;  // Stores cannot alias a copy.
  const Padding<typename Strip::Element> padding(slide);
  for (int64_t first = 0; first < slide.out_pixels; first += kPixelsAtOnce) {
    const int64_t end = least(first + kPixelsAtOnce, slide.out_pixels);
    for (int64_t y = 0; y < slide.line_count; y += Strip::kRows) {
      const std::byte* weights = packed;
      for (int64_t next = 0; next < slide.channels;
           next += Strip::kChannels, weights += Strip::kVectors * kVectorBytes) {
        StripSlider<Strip, Stride>::run(slide, padding.data(), weights, y, first, end,
                                        least(next, slide.channels - Strip::kChannels));
      }
    }
  }
}

/// Says whether the window is such a one. There must be at least a vector of channels.
template <template <int> class Strip>
bool try_3x3(const Slide& slide, const std::byte* weights) {
  if (slide.height != 3 || slide.width != 3 || slide.dilation != 1 || slide.line_step != slide.stride ||
      slide.stride > 2)
    return false;
  (slide.stride == 1 ? slide_strips<Strip<1>, 1> : slide_strips<Strip<2>, 2>)(slide, weights);
  return true;
}

/// For floats of either size, with the weights of `Sums`.
template <class Sums, bool Clamps, int Stride>
class RealStrip {
  using Vector = typename Sums::Vector;

 public:
  using Element = typename Sums::Element;
  static constexpr int kChannels = Sums::kChannels;
  static constexpr int kVectors = Sums::kFirstTap + 9;
  static constexpr int kRows = 2;
  static constexpr int kPixels = 2;
  struct Column {
    Vector lines[Stride + 3];
  };
  struct Tile {
    Vector sums[kRows * kPixels];
  };

  FERRULE_INLINE RealStrip(const Slide& slide, const std::byte* weights)
      : bias_(load<Vector>(weights)),
        lowest_(Sums::bound(slide.output_stage.lowest)),
        highest_(Sums::bound(slide.output_stage.highest)) {
    FERRULE_UNROLL
    for (int t = 0; t < 9; ++t) taps_[t] = load<Vector>(weights + (Sums::kFirstTap + t) * kVectorBytes);
  }

  FERRULE_INLINE static Column read(const std::byte* const (&from)[Stride + 3]) {
    Column column;
    FERRULE_UNROLL
    for (int l = 0; l < Stride + 3; ++l) column.lines[l] = load<Vector>(from[l]);
    return column;
  }

  FERRULE_INLINE Tile start() const { return {{bias_, bias_, bias_, bias_}}; }

  FERRULE_INLINE void add(Tile& tile, const Column* columns, int t) const {
    FERRULE_UNROLL
    for (int i = 0; i < 3 * kRows * kPixels; ++i) {
      const Vector x = columns[i % 2 * Stride + t].lines[i / 2 % 2 * Stride + i / 4];
      tile.sums[i % 4] = Sums::add_product(x, taps_[i / 4 * 3 + t], tile.sums[i % 4]);
    }
    // Or the compiler would finish one sum before it starts the next.
    asm("" : "+w"(tile.sums[0]), "+w"(tile.sums[1]), "+w"(tile.sums[2]), "+w"(tile.sums[3]));
  }

  FERRULE_INLINE void finish(const Tile& tile, std::byte* out, int64_t step, int64_t row_step) const {
    FERRULE_UNROLL
    for (int i = 3; i >= 0; --i) {
      store(out + i / 2 * row_step + i % 2 * step, Clamps ? clamp(tile.sums[i], lowest_, highest_) : tile.sums[i]);
    }
  }

 private:
  Vector bias_;
  Vector lowest_;
  Vector highest_;
  Vector taps_[9];
};

template <class Sums, bool Clamps>
struct RealStrips {
  template <int Stride>
  using Strip = RealStrip<Sums, Clamps, Stride>;
};

template <class Sums>
bool try_real_3x3(const Slide& slide, const std::byte* weights) {
  const bool clamps = slide.output_stage.lowest != -kInfinity || slide.output_stage.highest != kInfinity;
  return clamps ? try_3x3<RealStrips<Sums, true>::template Strip>(slide, weights)
                : try_3x3<RealStrips<Sums, false>::template Strip>(slide, weights);
}

}  // namespace ferrule::cpu::FERRULE_ISA
