#include "backends/cpu/kernels/pixel_tile.h"

// Each input pixel of a tile is loaded once, and added to every output that sees it. Tiles go down the lines before
// they go across, so those loads hit the first-level cache.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

/// Sums in floats, which is exact for 8-bit operands too, and costs fewer instructions than integers do.
template <class T>
struct FloatSums {
  using Element = T;
  using Sum = Floats;
  static constexpr bool kQuantized = sizeof(T) == 1;

  template <class Lanes>
  FERRULE_INLINE static Sum read(const std::byte* from, Lanes lanes) {
    return load_floats<T>(from, lanes);
  }
  FERRULE_INLINE static Sum repeat(int32_t value) { return splat(static_cast<float>(value)); }
  FERRULE_INLINE static Sum add_product(Sum x, Sum weights, Sum sum) { return fma(x, weights, sum); }

  template <int Pixels, class Lanes>
  FERRULE_INLINE static void finish(const Slide& slide, const Sum* weights, const Sum (&sums)[Pixels], std::byte* out,
                                    int64_t count, Lanes lanes) {
    const int64_t stride = slide.out_pixel_stride;
    if (!kQuantized || slide.output_stage.number == Number::Int32) {
      const Floats lowest = splat(slide.output_stage.lowest);
      const Floats highest = splat(slide.output_stage.highest);
      FERRULE_UNROLL
      for (int p = 0; p < Pixels; ++p, out += stride) {
        if (p == count) break;
        if constexpr (kQuantized) {
          store(out, __builtin_convertvector(sums[p], Int32s) + __builtin_convertvector(weights[kHighBias], Int32s),
                lanes);
        } else {
          store(out, clamp(sums[p], lowest, highest), lanes);
        }
      }
      return;
    }
    const Floats bias = weights[kHighBias];
    const Floats multiplier = weights[kMultiplier];
    store_pixels<Pixels>(ByteRounder(slide.output_stage), out, stride, count, lanes,
                         [&](int p) { return (sums[p] + bias) * multiplier; });
  }
};

template <class T>
struct IntegerSums {
  using Element = T;
  using Sum = UInt32s;
  static constexpr bool kQuantized = true;

  template <class Lanes>
  FERRULE_INLINE static Sum read(const std::byte* from, Lanes lanes) {
    return bits_as<Sum>(load_widened<T>(from, lanes));
  }
  FERRULE_INLINE static Sum repeat(int32_t value) { return bits_as<Sum>(splat(value)); }
  FERRULE_INLINE static Sum add_product(Sum x, Sum weights, Sum sum) { return x * weights + sum; }

  template <int Pixels, class Lanes>
  FERRULE_INLINE static void finish(const Slide& slide, const Sum* weights, const Sum (&sums)[Pixels], std::byte* out,
                                    int64_t count, Lanes lanes) {
    for (int p = 0; p < count; ++p, out += slide.out_pixel_stride) {
      const Floats sum = to_floats(bits_as<Int32s>(sums[p] + weights[kHighBias]));
      store_rounded(out, sum * bits_as<Floats>(weights[kMultiplier]), slide.output_stage, lanes);
    }
  }
};

/// The windows of a tile, whose first reads column `x`.
struct Place {
  int64_t x;
  /// Bit `i` is set if column `x + i` is inside the image.
  uint32_t inside;
};

/// A window of this width and stride, with no dilation.
template <int Pixels, int Width, int Stride>
struct FixedWindow {
  static constexpr int kPixels = Pixels;

  template <class Sums, class Sum, class Lanes>
  FERRULE_INLINE static void add_line(const Slide& slide, const std::byte* pixel, Place place, const Sum* weights,
                                      Sum padding, Sum (&sums)[Pixels], Lanes lanes) {
    const int64_t stride = slide.in_pixel_stride;
    Sum taps[Width];
    FERRULE_UNROLL
    for (int t = 0; t < Width; ++t) taps[t] = weights[t];
    FERRULE_UNROLL
    for (int column = 0; column < (Pixels - 1) * Stride + Width; ++column, pixel += stride) {
      Sum x = padding;
      if (place.inside >> column & 1) [[likely]] {
        x = Sums::read(pixel, lanes);
      }
      FERRULE_UNROLL
      for (int t = 0; t < Width; ++t) {
        const int first = column - t;
        if (first < 0 || first % Stride != 0 || first / Stride >= Pixels) continue;
        sums[first / Stride] = Sums::add_product(x, taps[t], sums[first / Stride]);
      }
      // Keeps one pointer moving, where the compiler would hold each column's offset in memory.
      asm("" : "+r"(pixel));
    }
  }
};

struct AnyWindow {
  static constexpr int kPixels = 4;

  template <class Sums, class Sum, class Lanes>
  FERRULE_INLINE static void add_line(const Slide& slide, const std::byte* pixel, Place place, const Sum* weights,
                                      Sum padding, Sum (&sums)[kPixels], Lanes lanes) {
    for (int64_t t = 0; t < slide.width; ++t) {
      FERRULE_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        const int64_t column = p * slide.stride + t * slide.dilation;
        const bool inside = static_cast<uint64_t>(place.x + column) < static_cast<uint64_t>(slide.in_pixels);
        const Sum x = inside ? Sums::read(pixel + column * slide.in_pixel_stride, lanes) : padding;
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
  constexpr int kPixels = Window::kPixels;
  const Slide slide = given;  // Stores cannot alias a copy.
  const int64_t group = Grouped ? slide.group : 1;
  const int64_t out_size = size_of(slide.output_stage.number);
  const Sum padding = Sums::kQuantized ? Sums::repeat(slide.zero_point) : Sum{};

  for (int64_t first = 0; first < slide.out_pixels; first += kPixels) {
    const int64_t x = first * slide.stride - slide.pad;
    const Place place{x, bits_below(slide.in_pixels - x) & ~bits_below(-x)};
    const int64_t count = least(kPixels, slide.out_pixels - first);
    const auto* weights = reinterpret_cast<const Sum*>(packed);
    for (int64_t next = 0; next < slide.channels;
         next += kLanes, weights += kFirstTap + group * slide.height * slide.width) {
      const int64_t channel = least(next, slide.channels - lanes.count);
      const int64_t offset =
          slide.line_offset + x * slide.in_pixel_stride + channel * int64_t{sizeof(typename Sums::Element)};
      const Sum start = Sums::kQuantized ? weights[kLowBias] - padding * weights[kTapSum] : weights[kLowBias];
      const std::byte* const* lines = slide.lines;
      std::byte* out = slide.out.data + first * slide.out_pixel_stride + channel * out_size;
      for (int64_t y = 0; y < slide.line_count; ++y, lines += slide.height, out += slide.out.stride) {
        Sum sums[kPixels];
        FERRULE_UNROLL
        for (int p = 0; p < kPixels; ++p) sums[p] = start;
        const Sum* taps = weights + kFirstTap;
        for (int64_t turn = 0; turn < group; ++turn) {
          for (const std::byte* const* line = lines; line != lines + slide.height; ++line, taps += slide.width) {
            if (*line) {
              Window::template add_line<Sums>(slide, *line + offset, place, taps, padding, sums, lanes);
            } else if (Sums::kQuantized) {
              Sum padded{};
              for (int64_t t = 0; t < slide.width; ++t) padded = Sums::add_product(padding, taps[t], padded);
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
  if (slide.channels >= kLanes) return slide_tiles<Sums, AnyWindow>(slide, weights, Whole{});
  slide_tiles<Sums, AnyWindow>(slide, weights, Part{static_cast<int>(slide.channels)});
}

template <class Sums, int Width, int Stride>
bool try_slide(const Slide& slide, const std::byte* weights) {
  if (slide.width != Width || slide.stride != Stride) return false;
  if constexpr (Stride == 1 && Width <= 5) {
    if (suits_tiles_of_seven(slide.out_pixels)) {
      slide_tiles<Sums, FixedWindow<7, Width, Stride>>(slide, weights, Whole{});
      return true;
    }
  }
  constexpr int kPixels = Stride == 1 ? 8 : 4;
  slide_tiles<Sums, FixedWindow<kPixels, Width, Stride>>(slide, weights, Whole{});
  return true;
}

template <class Sums>
void slide_best(const Slide& slide, const std::byte* weights) {
  if (slide.channels >= kLanes && slide.dilation == 1 &&
      (try_slide<Sums, 3, 1>(slide, weights) || try_slide<Sums, 3, 2>(slide, weights) ||
       try_slide<Sums, 5, 1>(slide, weights) || try_slide<Sums, 5, 2>(slide, weights) ||
       try_slide<Sums, 7, 1>(slide, weights))) {
    return;
  }
  slide_any<Sums>(slide, weights);
}

void slide_groups(const Slide& slide, const std::byte* weights) {
  using Sums = FloatSums<float>;
  const bool is_three = slide.width == 3 && slide.dilation == 1;
  if (is_three && slide.stride == 1) return slide_tiles<Sums, FixedWindow<7, 3, 1>, Whole, true>(slide, weights, {});
  if (is_three && slide.stride == 2) return slide_tiles<Sums, FixedWindow<7, 3, 2>, Whole, true>(slide, weights, {});
  slide_tiles<Sums, AnyWindow, Whole, true>(slide, weights, {});
}

void depthwise(const Slide& slide, const std::byte* weights) {
  if (slide.group > 1) return slide_groups(slide, weights);
  switch (slide.number) {
    case Number::Int8: return slide_best<FloatSums<int8_t>>(slide, weights);
    case Number::UInt8: return slide_best<FloatSums<uint8_t>>(slide, weights);
    case Number::Int16: return slide_any<IntegerSums<int16_t>>(slide, weights);
    case Number::UInt16: return slide_any<IntegerSums<uint16_t>>(slide, weights);
    default: return slide_best<FloatSums<float>>(slide, weights);
  }
}

}  // namespace

void add_depthwise(Kernels& kernels) { kernels.depthwise = depthwise; }

}  // namespace ferrule::cpu::FERRULE_ISA
