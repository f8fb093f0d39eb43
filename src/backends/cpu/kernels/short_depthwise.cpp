#include "backends/cpu/kernels/depthwise_tiles.h"
#include "backends/cpu/kernels/eight_channels.h"
#if defined(__aarch64__)
#include "backends/cpu/kernels/depthwise_3x3.h"
#endif

// Depthwise convolution of bytes with plain NEON. One instruction widens an input to 16 bits and takes its zero point
// off, so padding adds nothing. The weights are 16 bits too, and so may have had any zero point. Inputs of
// int16 need no widening, and must have a zero point of 0.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

template <class T>
class ShortSums {
 public:
  using Element = T;
  using Vector = Int16s;
  struct Sum {
    Int32s low;
    Int32s high;
  };
  static constexpr int kChannels = 8;
  static constexpr int kLongestTile = kRegisters == 32 ? 7 : 4;
  static constexpr int kFirstTap = kFirstOfEightTaps;
  static constexpr bool kSumsPadding = false;

  FERRULE_INLINE explicit ShortSums(const Slide& slide)
      : zero_point_(vdup_n_u8(static_cast<uint8_t>(slide.zero_point))) {}

  FERRULE_INLINE Vector read(const std::byte* from, Whole /*lanes*/ = {}) const {
    if (sizeof(T) == 2) return load<Int16s>(from);
    if (T(-1) < 0) return vsubl_s8(load<int8x8_t>(from), vreinterpret_s8_u8(zero_point_));
    return vreinterpretq_s16_u16(vsubl_u8(load<uint8x8_t>(from), zero_point_));
  }
  FERRULE_INLINE static Sum start(const Vector* weights) {
    return {bits_as<Int32s>(weights[kBiases]), bits_as<Int32s>(weights[kBiases + 1])};
  }
  FERRULE_INLINE static Sum add_product(Vector x, Vector weights, Sum sum) {
#if defined(__aarch64__)
    return {vmlal_s16(sum.low, vget_low_s16(x), vget_low_s16(weights)), vmlal_high_s16(sum.high, x, weights)};
#else
    return {vmlal_s16(sum.low, vget_low_s16(x), vget_low_s16(weights)),
            vmlal_s16(sum.high, vget_high_s16(x), vget_high_s16(weights))};
#endif
  }

  template <int Pixels>
  FERRULE_INLINE static void finish(const Slide& slide, const Vector* weights, const Sum (&sums)[Pixels],
                                    std::byte* out, int64_t count, Whole /*lanes*/) {
    Int32s halves[2 * Pixels];
    FERRULE_UNROLL
    for (int i = 0; i < 2 * Pixels; ++i) halves[i] = i % 2 == 0 ? sums[i / 2].low : sums[i / 2].high;
    // Pixels that do not exist go where the first then does.
    EightChannels(slide, weights).finish<Element>(halves, [&](int p) FERRULE_INLINED {
      return p < count ? out + p * slide.out_pixel_stride : out;
    });
  }

 private:
  uint8x8_t zero_point_;
};

#if defined(__aarch64__)
template <class T, int Stride>
class ShortStrip {
 public:
  using Element = T;
  static constexpr int kChannels = 8;
  static constexpr int kVectors = kFirstOfEightTaps + 9;
  static constexpr int kRows = 2;
  static constexpr int kPixels = 1;
  struct Column {
    Int16s lines[Stride + 3];
  };
  struct Tile {
    Int32s sums[2 * kRows];
  };

  FERRULE_INLINE ShortStrip(const Slide& slide, const std::byte* weights) : sums_(slide), channels_(slide, weights) {
    FERRULE_UNROLL
    for (int t = 0; t < 9; ++t) taps_[t] = load<Int16s>(weights + (kFirstOfEightTaps + t) * kVectorBytes);
  }

  FERRULE_INLINE Column read(const std::byte* const (&from)[Stride + 3]) const {
    Column column;
    FERRULE_UNROLL
    for (int l = 0; l < Stride + 3; ++l) column.lines[l] = sums_.read(from[l]);
    return column;
  }

  FERRULE_INLINE Tile start() const {
    return {{channels_.biases[0], channels_.biases[1], channels_.biases[0], channels_.biases[1]}};
  }

  FERRULE_INLINE void add(Tile& tile, const Column* columns, int t) const {
    FERRULE_UNROLL
    for (int i = 0; i < 3 * kRows; ++i) {
      const int r = i % kRows;
      const auto [low, high] = ShortSums<T>::add_product(
          columns[t].lines[r * Stride + i / kRows], taps_[i / kRows * 3 + t], {tile.sums[2 * r], tile.sums[2 * r + 1]});
      tile.sums[2 * r] = low;
      tile.sums[2 * r + 1] = high;
    }
    asm("" : "+w"(tile.sums[0]), "+w"(tile.sums[1]), "+w"(tile.sums[2]), "+w"(tile.sums[3]));
  }

  FERRULE_INLINE void finish(Tile& tile, std::byte* out, int64_t /*step*/, int64_t row_step) const {
    channels_.finish<Element>(tile.sums, [&](int r) FERRULE_INLINED { return out + r * row_step; });
  }

 private:
  ShortSums<T> sums_;
  EightChannels channels_;
  Int16s taps_[9];
};

#endif

template <class T>
struct Depthwise {
#if defined(__aarch64__)
  template <int Stride>
  using Strip = ShortStrip<T, Stride>;
#endif

  static void run(const Slide& slide, const std::byte* weights) {
#if defined(__aarch64__)
    if (try_3x3<Strip>(slide, weights)) return;
#endif
    slide_best<ShortSums<T>>(slide, weights);
  }
};

void short_depthwise(const Slide& slide, const std::byte* weights) {
  switch (slide.number) {
    case Number::Int8: return Depthwise<int8_t>::run(slide, weights);
    case Number::UInt8: return Depthwise<uint8_t>::run(slide, weights);
    default: return Depthwise<int16_t>::run(slide, weights);
  }
}

}  // namespace

void add_short_depthwise(Kernels& kernels) { kernels.short_depthwise = short_depthwise; }

}  // namespace ferrule::cpu::FERRULE_ISA
