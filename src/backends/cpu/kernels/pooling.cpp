#include "backends/cpu/kernels/family.h"
#include "simd/narrow.h"

namespace ferrule::cpu::FERRULE_ISA {
namespace {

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

void max_pool(const Slide& slide) {
  const auto larger = [](auto a, auto b) { return a > b ? a : b; };
  switch (slide.number) {
    case Number::Int8: return pool_largest(slide, Int8s{} + INT8_MIN, larger);
    case Number::UInt8: return pool_largest(slide, UInt8s{}, larger);
    case Number::Int16: return pool_largest(slide, Int16s{} + INT16_MIN, larger);
    case Number::UInt16: return pool_largest(slide, UInt16s{}, larger);
    default: return pool_largest(slide, splat(-kInfinity), [](Floats a, Floats b) { return max_or_nan(a, b); });
  }
}

void average_pool(const Slide& slide, const float* line_divisors, const float* pixel_divisors) {
  const int64_t out_size = size_of(slide.output_stage.number);
  with_type(slide.number, [&]<class T>(T /*type*/) {
    for_each_window(slide, [&](int64_t line, int64_t pixel, const Taps& taps, std::byte* out) {
      // A division, since a rounded reciprocal would turn the many exact ties of quantised averages either way.
      const float divisor = line_divisors[line] * pixel_divisors[pixel];
      const auto zero_points = static_cast<float>(slide.zero_point * taps.height * taps.count);
      for_each_vector(slide.channels, [&](int64_t channel, auto lanes) {
        Floats sum = splat(-zero_points);
        taps.for_each(channel * sizeof(T), [&](const std::byte* tap) { sum += load_floats<T>(tap, lanes); });
        if (slide.output_stage.number == Number::Float) return store(out + channel * out_size, sum / divisor, lanes);
        store_rounded(out + channel * out_size, sum / divisor, slide.output_stage, lanes);
      });
    });
  });
}

}  // namespace

void add_pooling(Kernels& kernels) {
  kernels.max_pool = max_pool;
  kernels.average_pool = average_pool;
}

}  // namespace ferrule::cpu::FERRULE_ISA
