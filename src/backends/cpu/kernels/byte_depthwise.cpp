#include "backends/cpu/kernels/pixel_tile.h"
#include "simd/integer_multiply.h"

// Depthwise convolution with the instructions that sum four products of bytes. Each lane holds one channel of one input
// column, from the last four lines. Going down a line shifts the oldest out and the next in, so every input is loaded
// once, and one instruction multiplies a whole column of the window.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

/// One vector's worth of channels, repeated in every 16 bytes.
FERRULE_INLINE UInt8s load_channels(const std::byte* from) {
#if defined(__AVX512F__)
  return bits_as<UInt8s>(_mm512_broadcast_i32x4(load<__m128i>(from)));
#elif defined(__AVX2__)
  return bits_as<UInt8s>(_mm256_set1_epi64x(load<int64_t>(from)));
#else
  return bits_as<UInt8s>(splat(load<int32_t>(from)));
#endif
}

/// Drops the lowest byte of each lane, and puts that lane's channel at the top.
FERRULE_INLINE Int32s shift_in(Int32s lines, UInt8s channels) {
  const UInt32s kept = bits_as<UInt32s>(lines) >> 8;
  const Int32s picks = lane_numbers() << 24 | 0xFFFFFF;
#if defined(__AVX512F__)
  return bits_as<Int32s>(_mm512_mask_shuffle_epi8(bits_as<Native>(kept), 0x8888888888888888, bits_as<Native>(channels),
                                                  bits_as<Native>(picks)));
#elif defined(__AVX2__)
  return bits_as<Int32s>(bits_as<Native>(kept) |
                         _mm256_shuffle_epi8(bits_as<Native>(channels), bits_as<Native>(picks)));
#else
  return bits_as<Int32s>(vqtbx1q_u8(bits_as<uint8x16_t>(kept), channels, bits_as<uint8x16_t>(picks)));
#endif
}

FERRULE_INLINE void add_products(Int32s& sum, Int32s lines, Int32s weights) {
#if defined(__aarch64__)
  sum = vdotq_s32(sum, bits_as<int8x16_t>(lines), bits_as<int8x16_t>(weights));
#else
  MultiplyBytes::multiply(sum, lines, weights);
#endif
}

/// `Flips` if the input's sign is not the one that the instruction takes.
template <int Size, int Stride, int Pixels, bool Flips>
struct Strip {
  static constexpr int kColumns = (Pixels - 1) * Stride + Size;

  FERRULE_INLINE void take_line(const std::byte* line) {
    const uint32_t real = line ? inside : 0;
    const std::byte* pixel = line + offset;
    FERRULE_UNROLL
    for (int c = 0; c < kColumns; ++c, pixel += pixel_stride) {
      UInt8s channels = padding;
      if (real >> c & 1) [[likely]] {
        channels = load_channels(pixel);
      }
      columns[c] = shift_in(columns[c], Flips ? channels ^ 128 : channels);
      asm("" : "+r"(pixel));
    }
  }

  FERRULE_INLINE void add_to(Int32s (&sums)[Pixels], const Int32s* weights) const {
    FERRULE_UNROLL
    for (int t = 0; t < Size; ++t) {
      FERRULE_UNROLL
      for (int p = 0; p < Pixels; ++p) add_products(sums[p], columns[p * Stride + t], weights[t]);
    }
  }

  int64_t offset;
  int64_t pixel_stride;
  /// Bit `i` is set if column `i` is inside the image.
  uint32_t inside;
  UInt8s padding;
  Int32s columns[kColumns]{};
};

template <int Size, int Stride, int Pixels, bool Flips>
void slide_strips(const Slide& given, const std::byte* packed) {
  const Slide slide = given;  // Stores cannot alias a copy.
  const ByteRounder round(slide.output_stage);
  const UInt8s padding = UInt8s{} + static_cast<uint8_t>(slide.zero_point);
  for (int64_t first = 0; first < slide.out_pixels; first += Pixels) {
    const int64_t x = first * Stride - slide.pad;
    const uint32_t inside = bits_below(slide.in_pixels - x) & ~bits_below(-x);
    const int64_t count = least(Pixels, slide.out_pixels - first);
    const auto* weights = reinterpret_cast<const Int32s*>(packed);
    for (int64_t next = 0; next < slide.channels; next += kLanes, weights += kLastLines + (Size == 5 ? 2 : 1) * Size) {
      const int64_t channel = least(next, slide.channels - kLanes);
      Strip<Size, Stride, Pixels, Flips> strip{x * slide.in_pixel_stride + channel, slide.in_pixel_stride, inside,
                                               padding};
      const std::byte* const* lines = slide.lines;
      std::byte* out = slide.out.data + first * slide.out_pixel_stride + channel;
      for (int64_t y = 0; y < slide.line_count; ++y, lines += Size, out += slide.out.stride) {
        for (int k = y == 0 ? 0 : Size - Stride; k < Size - 1; ++k) strip.take_line(lines[k]);
        Int32s sums[Pixels];
        FERRULE_UNROLL
        for (int p = 0; p < Pixels; ++p) sums[p] = weights[kByteBias];
        // A fifth line does not fit, so the first is multiplied just before it drops out.
        if (Size == 5) strip.add_to(sums, weights + kLastLines + Size);
        strip.take_line(lines[Size - 1]);
        strip.add_to(sums, weights + kLastLines);

        const auto multiplier = bits_as<Floats>(weights[kByteMultiplier]);
        store_pixels<Pixels>(round, out, slide.out_pixel_stride, count, Whole{},
                             [&](int p) { return to_floats(sums[p]) * multiplier; });
      }
    }
  }
}

template <int Size, bool Flips>
void slide_size(const Slide& slide, const std::byte* weights) {
  if (slide.stride == 2) return slide_strips<Size, 2, 4, Flips>(slide, weights);
  if constexpr (kRegisters == 32) {
    if (suits_tiles_of_seven(slide.out_pixels)) return slide_strips<Size, 1, 7, Flips>(slide, weights);
  }
  slide_strips<Size, 1, kRegisters / 4, Flips>(slide, weights);
}

void byte_depthwise(const Slide& slide, const std::byte* weights) {
  const bool flips = slide.number != MultiplyBytes::kInput;
  if (slide.width == 3) return (flips ? slide_size<3, true> : slide_size<3, false>)(slide, weights);
  (flips ? slide_size<5, true> : slide_size<5, false>)(slide, weights);
}

}  // namespace

void add_byte_depthwise(Kernels& kernels) {
  kernels.byte_depthwise_input = MultiplyBytes::kInput;
  kernels.byte_depthwise = byte_depthwise;
}

}  // namespace ferrule::cpu::FERRULE_ISA
