#pragma once

#include "backends/cpu/kernels/pixel_tile.h"

// Depthwise convolution for any window. Each input pixel of a tile is loaded once, and added to every output that sees
// it. Tiles go down the lines before they go across, so those loads hit the first-level cache.
//
// `Sums` is the arithmetic. It reads a `Vector` of `kChannels` elements, and adds its products to a `Sum`. The weights
// of those channels are `kFirstTap` vectors of its own, and then one for each tap.
namespace ferrule::cpu::FERRULE_ISA {

/// The windows of a tile, whose first reads column `x`.
struct Place {
  int64_t x;
  /// Bit `i` is set if column `x + i` is inside the image.
  uint32_t inside;
  /// A vector of the elements that stand for 0.
  const std::byte* padding;
};

FERRULE_INLINE uint32_t columns_inside(const Slide& slide, int64_t x) {
  return bits_below(slide.in_pixels - x) & ~bits_below(-x);
}

template <class Sums, class Lanes>
FERRULE_INLINE auto read_or_pad(const Sums& arithmetic, bool is_inside, const std::byte* pixel,
                                [[maybe_unused]] Place place, Lanes lanes) {
#if defined(__ARM_NEON)
  // With no branch, an in-order core can start all of a line's loads before it needs the first.
  const std::byte* from = is_inside ? pixel : place.padding;
  asm("" : "+r"(from));
  return arithmetic.read(from, lanes);
#else
  auto x = arithmetic.padding;
  if (is_inside) [[likely]] {
    x = arithmetic.read(pixel, lanes);
  }
  return x;
#endif
}

/// A window of this width and stride, with no dilation.
template <int Pixels, int Width, int Stride>
struct FixedWindow {
  static constexpr int kPixels = Pixels;
  static constexpr int kColumns = (Pixels - 1) * Stride + Width;

  template <class Sums, class Vector, class Sum, class Lanes>
  FERRULE_INLINE static void add_line(const Sums& arithmetic, const Slide& slide, const std::byte* pixel, Place place,
                                      const Vector* weights, Sum (&sums)[Pixels], Lanes lanes) {
    const int64_t stride = slide.in_pixel_stride;
    const auto next_column = [&](int column) FERRULE_INLINED {
      const Vector x = read_or_pad(arithmetic, place.inside >> column & 1, pixel, place, lanes);
      pixel += stride;
      // Keeps one pointer moving, where the compiler would hold each column's offset in memory.
      asm("" : "+r"(pixel));
      return x;
    };
#if defined(__aarch64__)
    // There are registers for the whole line, and so each sum can rest between its products.
    Vector columns[kColumns];
    FERRULE_UNROLL
    for (int column = 0; column < kColumns; ++column) columns[column] = next_column(column);
    FERRULE_UNROLL
    for (int t = 0; t < Width; ++t) {
      FERRULE_UNROLL
      for (int p = 0; p < Pixels; ++p) sums[p] = Sums::add_product(columns[p * Stride + t], weights[t], sums[p]);
    }
#else
    Vector taps[Width];
    FERRULE_UNROLL
    for (int t = 0; t < Width; ++t) taps[t] = weights[t];
    FERRULE_UNROLL
    for (int column = 0; column < kColumns; ++column) {
      const Vector x = next_column(column);
      FERRULE_UNROLL
      for (int t = 0; t < Width; ++t) {
        const int first = column - t;
        if (first < 0 || first % Stride != 0 || first / Stride >= Pixels) continue;
        sums[first / Stride] = Sums::add_product(x, taps[t], sums[first / Stride]);
      }
    }
#endif
  }
};

/// A window of any width with no dilation, as several of a fixed width side by side.
template <int Pixels, int Stride>
struct WideWindow {
  static constexpr int kPixels = Pixels;

  template <class Sums, class Vector, class Sum, class Lanes>
  FERRULE_INLINE static void add_line(const Sums& arithmetic, const Slide& slide, const std::byte* pixel, Place place,
                                      const Vector* weights, Sum (&sums)[Pixels], Lanes lanes) {
    int64_t t = 0;
    const auto add_pieces = [&]<int Width>() FERRULE_INLINED {
      for (; t + Width <= slide.width; t += Width) {
        const Place own{place.x + t, columns_inside(slide, place.x + t), place.padding};
        FixedWindow<Pixels, Width, Stride>::add_line(arithmetic, slide, pixel + t * slide.in_pixel_stride, own,
                                                     weights + t, sums, lanes);
      }
    };
    add_pieces.template operator()<4>();
    add_pieces.template operator()<1>();
  }
};

template <int Pixels>
struct AnyWindow {
  static constexpr int kPixels = Pixels;

  template <class Sums, class Vector, class Sum, class Lanes>
  FERRULE_INLINE static void add_line(const Sums& arithmetic, const Slide& slide, const std::byte* pixel, Place place,
                                      const Vector* weights, Sum (&sums)[kPixels], Lanes lanes) {
    for (int64_t t = 0; t < slide.width; ++t) {
      FERRULE_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        const int64_t column = p * slide.stride + t * slide.dilation;
        const bool inside = static_cast<uint64_t>(place.x + column) < static_cast<uint64_t>(slide.in_pixels);
        const Vector x = read_or_pad(arithmetic, inside, pixel + column * slide.in_pixel_stride, place, lanes);
        sums[p] = Sums::add_product(x, weights[t], sums[p]);
      }
    }
  }
};

template <int Distance, class Sum, int Pixels>
FERRULE_INLINE void exchange_lanes(Sum (&sums)[Pixels]) {
  FERRULE_UNROLL
  for (Sum& sum : sums)
    sum = bits_as<Sum>(shuffle<Partner<Distance % kLanes>>(bits_as<Floats>(sum), bits_as<Floats>(sum)));
}

/// See DepthwiseWeights. The last turn leads back to the first.
template <class Sum, int Pixels>
FERRULE_INLINE void end_turn(int64_t turn, int64_t group, Sum (&sums)[Pixels]) {
  const int64_t distance = least((turn + 1) & -(turn + 1), group / 2);
  if (distance == 1) {
    exchange_lanes<1>(sums);
  } else {
    distance == 2 ? exchange_lanes<2>(sums) : exchange_lanes<4>(sums);
  }
}

template <class Sums, class Window, class Lanes, bool Grouped = false>
void slide_tiles(const Slide& given, const std::byte* packed, Lanes lanes) {
  using Sum = typename Sums::Sum;
  using Vector = typename Sums::Vector;
  constexpr int kPixels = Window::kPixels;
  const Slide slide = given;  // Stores cannot alias a copy.
  const int64_t group = Grouped ? slide.group : 1;
  const int64_t out_size = size_of(slide.output_stage.number);
  const Sums arithmetic(slide);
  const Padding<typename Sums::Element> padding(slide);
  const int64_t channels_at_once = __is_same(Lanes, Whole) ? Sums::kChannels : lanes.count;

  for (int64_t first = 0; first < slide.out_pixels; first += kPixels) {
    const int64_t x = first * slide.stride - slide.pad;
    const Place place{x, columns_inside(slide, x), padding.data()};
    const int64_t count = least(kPixels, slide.out_pixels - first);
    const auto* weights = reinterpret_cast<const Vector*>(packed);
    for (int64_t next = 0; next < slide.channels;
         next += Sums::kChannels, weights += Sums::kFirstTap + group * slide.height * slide.width) {
      const int64_t channel = least(next, slide.channels - channels_at_once);
      const int64_t offset =
          slide.line_offset + x * slide.in_pixel_stride + channel * int64_t{sizeof(typename Sums::Element)};
      const Sum start = arithmetic.start(weights);
      const std::byte* const* lines = slide.lines;
      std::byte* out = slide.out.data + first * slide.out_pixel_stride + channel * out_size;
      for (int64_t y = 0; y < slide.line_count; ++y, lines += slide.height, out += slide.out.stride) {
        Sum sums[kPixels];
        FERRULE_UNROLL
        for (int p = 0; p < kPixels; ++p) sums[p] = start;
        const Vector* taps = weights + Sums::kFirstTap;
        for (int64_t turn = 0; turn < group; ++turn) {
          for (const std::byte* const* line = lines; line != lines + slide.height; ++line, taps += slide.width) {
            if (*line) {
              Window::add_line(arithmetic, slide, *line + offset, place, taps, sums, lanes);
            } else if constexpr (Sums::kSumsPadding) {
              Sum padded{};
              for (int64_t t = 0; t < slide.width; ++t) padded = Sums::add_product(arithmetic.padding, taps[t], padded);
              FERRULE_UNROLL
              for (int p = 0; p < kPixels; ++p) sums[p] += padded;
            }
          }
          if constexpr (Grouped) end_turn(turn, group, sums);
        }
        Sums::finish(slide, weights, sums, out, count, lanes);
      }
    }
  }
}

template <class Sums>
void slide_any(const Slide& slide, const std::byte* weights) {
  // Only the arithmetics with 32-bit lanes take fewer channels than their vector holds.
  if constexpr (Sums::kChannels == kLanes) {
    if (slide.channels < kLanes)
      return slide_tiles<Sums, AnyWindow<4>>(slide, weights, Part{static_cast<int>(slide.channels)});
  }
  // A stream gives one output at a time.
  if (slide.out_pixels == 1) return slide_tiles<Sums, AnyWindow<1>>(slide, weights, Whole{});
  slide_tiles<Sums, AnyWindow<4>>(slide, weights, Whole{});
}

template <class Sums, int Width, int Stride>
bool try_slide(const Slide& slide, const std::byte* weights) {
  if (slide.width != Width || slide.stride != Stride) return false;
  if constexpr (Stride == 1 && Width <= 5 && Sums::kLongestTile == 8) {
    if (suits_tiles_of_seven(slide.out_pixels)) {
      slide_tiles<Sums, FixedWindow<7, Width, Stride>>(slide, weights, Whole{});
      return true;
    }
  }
  constexpr int kPixels = Stride == 1 ? Sums::kLongestTile : 4;
  slide_tiles<Sums, FixedWindow<kPixels, Width, Stride>>(slide, weights, Whole{});
  return true;
}

template <class Sums>
void slide_best(const Slide& slide, const std::byte* weights) {
  if (slide.channels >= kLanes && slide.dilation == 1 && slide.out_pixels > 1 &&
      (try_slide<Sums, 3, 1>(slide, weights) || try_slide<Sums, 3, 2>(slide, weights) ||
       try_slide<Sums, 5, 1>(slide, weights) || try_slide<Sums, 5, 2>(slide, weights) ||
       try_slide<Sums, 7, 1>(slide, weights))) {
    return;
  }
  if constexpr (sizeof(typename Sums::Element) == 4) {
    if (slide.channels >= kLanes && slide.dilation == 1 && slide.width >= 4 && slide.out_pixels > 4 &&
        slide.stride <= 2) {
      return (slide.stride == 1 ? slide_tiles<Sums, WideWindow<Sums::kLongestTile, 1>, Whole>
                                : slide_tiles<Sums, WideWindow<Sums::kLongestTile, 2>, Whole>)(slide, weights, {});
    }
  }
  slide_any<Sums>(slide, weights);
}

}  // namespace ferrule::cpu::FERRULE_ISA
