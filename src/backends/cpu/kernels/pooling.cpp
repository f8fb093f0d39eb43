#include "backends/cpu/kernels/pool_windows.h"
#include "simd/narrow.h"

namespace ferrule::cpu::FERRULE_ISA {
namespace {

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
