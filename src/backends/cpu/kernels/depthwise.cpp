#include "backends/cpu/kernels/depthwise_tiles.h"
#if defined(__aarch64__)
#include "backends/cpu/kernels/depthwise_3x3.h"
#endif

namespace ferrule::cpu::FERRULE_ISA {
namespace {

/// What the arithmetics with 32-bit lanes share. Their sums include the padding, and start without its share.
template <class T, class Lane>
struct LaneSums {
  using Element = T;
  using Vector = Lane;
  using Sum = Lane;
  static constexpr int kChannels = kLanes;
  static constexpr int kLongestTile = 8;
  static constexpr int kFirstTap = cpu::kFirstTap;
  static constexpr bool kSumsPadding = T(0.5) == 0;

  FERRULE_INLINE Sum start(const Vector* weights) const {
    return kSumsPadding ? weights[kLowBias] - padding * weights[kTapSum] : weights[kLowBias];
  }

  Vector padding;
};

/// Sums in floats, which is exact for 8-bit operands too, and costs fewer instructions than integers do.
template <class T>
struct FloatSums : LaneSums<T, Floats> {
  using Sum = Floats;
  static constexpr bool kQuantized = sizeof(T) == 1;

  FERRULE_INLINE explicit FloatSums(const Slide& slide)
      : LaneSums<T, Floats>{kQuantized ? splat(static_cast<float>(slide.zero_point)) : Floats{}} {}

  template <class Lanes>
  FERRULE_INLINE static Sum read(const std::byte* from, Lanes lanes) {
    return load_floats<T>(from, lanes);
  }
  FERRULE_INLINE static Sum add_product(Sum x, Sum weights, Sum sum) { return fma(x, weights, sum); }
  FERRULE_INLINE static Floats bound(float limit) { return splat(limit); }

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
struct IntegerSums : LaneSums<T, UInt32s> {
  using Sum = UInt32s;

  FERRULE_INLINE explicit IntegerSums(const Slide& slide)
      : LaneSums<T, UInt32s>{bits_as<Sum>(splat(slide.zero_point))} {}

  template <class Lanes>
  FERRULE_INLINE static Sum read(const std::byte* from, Lanes lanes) {
    return bits_as<Sum>(load_widened<T>(from, lanes));
  }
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

void slide_groups(const Slide& slide, const std::byte* weights) {
  using Sums = FloatSums<float>;
  const bool is_three = slide.width == 3 && slide.dilation == 1;
  if (is_three && slide.stride == 1) return slide_tiles<Sums, FixedWindow<7, 3, 1>, Whole, true>(slide, weights, {});
  if (is_three && slide.stride == 2) return slide_tiles<Sums, FixedWindow<7, 3, 2>, Whole, true>(slide, weights, {});
  slide_tiles<Sums, AnyWindow<4>, Whole, true>(slide, weights, {});
}

void depthwise(const Slide& slide, const std::byte* weights) {
  if (slide.group > 1) return slide_groups(slide, weights);
#if defined(__aarch64__)
  if (slide.number == Number::Float && slide.channels >= kLanes && try_real_3x3<FloatSums<float>>(slide, weights))
    return;
#endif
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
