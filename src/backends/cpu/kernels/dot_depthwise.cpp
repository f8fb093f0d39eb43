#include "backends/cpu/kernels/depthwise_3x3.h"
#include "backends/cpu/kernels/eight_channels.h"

// Depthwise convolution of bytes with a window of 3 x 3, by `sdot`. A column of four input lines is transposed, so that
// each lane holds one channel of all four. One instruction then multiplies a column of the window, and the same vector
// serves two output lines:
//
//     a lane of the column      | line 0 | line 1 | line 2 | line 3 |
//     weights for output line 0 |   w0   |   w1   |   w2   |   0    |
//     and for output line 1     |   0    |   w0   |   w1   |   w2   |
namespace ferrule::cpu::FERRULE_ISA {
namespace {

/// `Flips` for inputs that are unsigned.
template <bool Flips, int Stride>
class DotStrip {
 public:
  using Element = int8_t;
  static constexpr int kChannels = 8;
  static constexpr int kVectors = kFirstOfEightTaps + 6;
  static constexpr int kRows = Stride == 1 ? 2 : 1;
  static constexpr int kPixels = 2;
  static constexpr int kLines = kRows + 2;
  struct Column {
    Int8s halves[2];
  };
  struct Tile {
    Int32s sums[2 * kRows * kPixels];
  };

  FERRULE_INLINE DotStrip(const Slide& slide, const std::byte* weights) : channels_(slide, weights) {
    FERRULE_UNROLL
    for (int i = 0; i < 6 * kRows; ++i) {
      taps_[i / 6][i % 6] =
          bits_as<Int8s>(load<UInt32s>(weights + (kFirstOfEightTaps + i % 6) * kVectorBytes) << (i / 6 * 8));
    }
  }

  FERRULE_INLINE static Column read(const std::byte* const (&from)[kLines]) {
    const auto pairs = [&](int a, int b) FERRULE_INLINED {
      Int16s zipped;
      asm("zip1 %0.16b, %1.16b, %2.16b" : "=w"(zipped) : "w"(load<int8x8_t>(from[a])), "w"(load<int8x8_t>(from[b])));
      return Flips ? zipped ^ static_cast<int16_t>(0x8080) : zipped;
    };
    const Int16s upper = pairs(0, 1);
    const Int16s lower = pairs(2, kLines - 1);
    return {{bits_as<Int8s>(vzip1q_s16(upper, lower)), bits_as<Int8s>(vzip2q_s16(upper, lower))}};
  }

  FERRULE_INLINE Tile start() const {
    Tile tile;
    FERRULE_UNROLL
    for (int i = 0; i < 2 * kRows * kPixels; ++i) tile.sums[i] = channels_.biases[i % 2];
    return tile;
  }

  FERRULE_INLINE void add(Tile& tile, const Column* columns, int t) const {
    FERRULE_UNROLL
    for (int i = 0; i < 2 * kRows * kPixels; ++i) {
      tile.sums[i] = vdotq_s32(tile.sums[i], columns[i / 2 % kPixels * Stride + t].halves[i % 2],
                               taps_[i / 2 / kPixels][2 * t + i % 2]);
    }
  }

  FERRULE_INLINE void finish(Tile& tile, std::byte* out, int64_t step, int64_t row_step) const {
    channels_.finish<Element>(tile.sums,
                              [&](int p) FERRULE_INLINED { return out + p / kPixels * row_step + p % kPixels * step; });
  }

 private:
  EightChannels channels_;
  Int8s taps_[kRows][6];
};

template <int Stride>
using SignedStrip = DotStrip<false, Stride>;
template <int Stride>
using UnsignedStrip = DotStrip<true, Stride>;

void dot_depthwise(const Slide& slide, const std::byte* weights) {
  (slide.number == Number::Int8 ? try_3x3<SignedStrip> : try_3x3<UnsignedStrip>)(slide, weights);
}

}  // namespace

void add_dot_depthwise(Kernels& kernels) { kernels.dot_depthwise = dot_depthwise; }

}  // namespace ferrule::cpu::FERRULE_ISA
