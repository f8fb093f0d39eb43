#pragma once

#include "backends/cpu/kernels/family.h"
#include "simd/narrow.h"

// What the depthwise kernels share. Their tile is a few neighbouring output pixels, for one vector of channels.
namespace ferrule::cpu::FERRULE_ISA {

/// Bits 0 to `end - 1`.
FERRULE_INLINE uint32_t bits_below(int64_t end) { return end <= 0 ? 0U : end >= 32 ? ~0U : (1U << end) - 1; }

/// A vector of the input elements that stand for 0.
template <class Element>
class Padding {
 public:
  FERRULE_INLINE explicit Padding(const Slide& slide) {
    for (Element& element : elements_) element = static_cast<Element>(slide.zero_point);
  }
  FERRULE_INLINE const std::byte* data() const { return reinterpret_cast<const std::byte*>(elements_); }

 private:
  Element elements_[kVectorBytes / sizeof(Element)];
};

/// Whether a line takes no more tiles of seven pixels than of eight.
FERRULE_INLINE bool suits_tiles_of_seven(int64_t pixels) { return (pixels + 6) / 7 == (pixels + 7) / 8; }

/// Stores the first `count` of a tile's pixels as bytes, from `scaled(pixel)`.
template <int Pixels, class Lanes, class Scaled>
FERRULE_INLINE void store_pixels(const ByteRounder& round, std::byte* out, int64_t stride, int64_t count, Lanes lanes,
                                 Scaled scaled) {
  const auto pixel = [&](int p) { return scaled(static_cast<int>(least(p, Pixels - 1))); };
  FERRULE_UNROLL
  for (int first = 0; first < Pixels; first += 4) {
    const Int8s bytes = round(pixel(first), pixel(first + 1), pixel(first + 2), pixel(first + 3));
    FERRULE_UNROLL
    for (int p = 0; p < 4; ++p, out += stride) {
      if (first + p == Pixels || first + p == count) return;
      store_quarter(out, bytes, p, lanes);
    }
  }
}

}  // namespace ferrule::cpu::FERRULE_ISA
