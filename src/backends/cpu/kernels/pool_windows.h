#pragma once

#include "backends/cpu/kernels/family.h"

// Walking a pool's windows.
namespace ferrule::cpu::FERRULE_ISA {

/// The part of one window that is inside the image.
struct Taps {
  const std::byte* const* lines;
  int64_t height;
  int64_t offset;
  int64_t count;
  int64_t stride;

  /// Calls `visit(address)` for each tap's channel at `byte`.
  template <class Visit>
  FERRULE_INLINE void for_each(int64_t byte, Visit visit) const {
    for (int64_t y = 0; y < height; ++y) {
      const std::byte* tap = lines[y] + offset + byte;
      for (int64_t t = 0; t < count; ++t, tap += stride) visit(tap);
    }
  }
};

/// Calls `visit(line, pixel, taps, out)` for each output pixel.
template <class Visit>
FERRULE_INLINE void for_each_window(const Slide& given, Visit visit) {
  const Slide slide = given;  // Stores cannot alias a copy.
  for (int64_t y = 0; y < slide.line_count; ++y) {
    Taps taps{slide.lines + y * slide.height, slide.height, 0, 0, slide.dilation * slide.in_pixel_stride};
    for (; taps.height > 0 && !taps.lines[0]; --taps.height) ++taps.lines;
    while (taps.height > 0 && !taps.lines[taps.height - 1]) --taps.height;
    for (int64_t pixel = 0; pixel < slide.out_pixels; ++pixel) {
      int64_t x = pixel * slide.stride - slide.pad;
      for (taps.count = slide.width; taps.count > 0 && x < 0; --taps.count) x += slide.dilation;
      while (taps.count > 0 && x + (taps.count - 1) * slide.dilation >= slide.in_pixels) --taps.count;
      taps.offset = x * slide.in_pixel_stride;
      visit(y, pixel, taps, slide.out.data + y * slide.out.stride + pixel * slide.out_pixel_stride);
    }
  }
}

/// `Pick` keeps the larger of two vectors.
template <class Vector, class Pick>
void pool_largest(const Slide& slide, Vector lowest, Pick pick) {
  const int64_t bytes = slide.channels * int64_t{sizeof lowest[0]};
  for_each_window(slide, [&](int64_t /*line*/, int64_t /*pixel*/, const Taps& taps, std::byte* out) {
    int64_t at = 0;
    for (; at + 4 * kVectorBytes <= bytes; at += 4 * kVectorBytes) {
      Vector best[4] = {lowest, lowest, lowest, lowest};
      taps.for_each(at, [&](const std::byte* tap) {
        FERRULE_UNROLL
        for (int v = 0; v < 4; ++v) best[v] = pick(load<Vector>(tap + v * kVectorBytes), best[v]);
      });
      FERRULE_UNROLL
      for (int v = 0; v < 4; ++v) store(out + at + v * kVectorBytes, best[v]);
    }
    for (; at < bytes; at += kVectorBytes) {
      const int64_t size = least(kVectorBytes, bytes - at);
      Vector best = lowest;
      taps.for_each(at, [&](const std::byte* tap) { best = pick(load_bytes<Vector>(tap, size), best); });
      store_bytes(out + at, best, size);
    }
  });
}

}  // namespace ferrule::cpu::FERRULE_ISA
