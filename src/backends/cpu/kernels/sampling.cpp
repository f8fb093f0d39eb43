#include "backends/cpu/kernels/family.h"

// Weighted sums of neighbouring pixels, for resizing and for sampling at the points of a grid.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

void resample(const Resample& given) {
  const Resample job = given;  // Stores cannot alias a copy.
  for (int64_t row = 0; row < job.count; ++row) {
    const int32_t* positions = job.positions + row * job.width;
    const float* weights = job.weights + row * job.width;
    float* out = job.out + row * job.length;
    if (job.width == 2 && weights[0] != 0 && weights[1] != 0) {
      const float* a = job.in + positions[0] * job.length;
      const float* b = job.in + positions[1] * job.length;
      const Floats a_weight = splat(weights[0]);
      const Floats b_weight = splat(weights[1]);
      for_each_vector(job.length, [&](int64_t i, auto lanes) {
        store(out + i, fma(load(a + i, lanes), a_weight, load(b + i, lanes) * b_weight), lanes);
      });
    } else {
      for_each_vector(job.length, [&](int64_t i, auto lanes) {
        Floats sum{};
        for (int64_t t = 0; t < job.width; ++t) {
          // A weight of 0 must not turn an infinity into NaN.
          if (weights[t] != 0) sum = fma(load(job.in + positions[t] * job.length + i, lanes), splat(weights[t]), sum);
        }
        store(out + i, sum, lanes);
      });
    }
  }
}

void gathered_sums(const GatheredSums& given) {
  const GatheredSums job = given;  // Stores cannot alias a copy.
  for (int64_t r = 0; r < job.rows; ++r) {
    const auto* x = reinterpret_cast<const float*>(job.x.data + r * job.x.stride);
    fill_floats<1>(job.out.data + r * job.out.stride, job.columns, [&](int64_t column, auto /*lanes*/) {
      Floats sum{};
      for (int64_t t = 0, at = column; t < job.taps; ++t, at += job.tap_stride) {
        Floats values;
        FERRULE_UNROLL
        for (int i = 0; i < kLanes; ++i) values[i] = x[job.positions[at + i]];
        const Floats weights = load(job.weights + at);
        sum = fma(weights != 0 ? values : Floats{}, weights, sum);
      }
      return sum;
    });
  }
}

/// In float64, because a position in a large image has few bits left for its fraction.
void linear_taps(const LinearTaps& given) {
  const LinearTaps job = given;  // Stores cannot alias a copy.
  using Wide = double __attribute__((vector_size(2 * kVectorBytes)));
  const double lowest = job.extends_border ? 0 : -1;
  const double highest = job.extends_border ? job.pixels - 1 : job.pixels;
  for (int64_t first = 0; first < job.count; first += kLanes) {
    Floats coordinates;
    FERRULE_UNROLL
    for (int i = 0; i < kLanes; ++i)
      coordinates[i] = job.coordinates[least(first + i, job.count - 1) * job.coordinate_stride];
    double places[kLanes];
    store(places, __builtin_convertvector(coordinates, Wide) * job.scale + job.shift);
    int32_t below[kLanes];
    float fractions[kLanes];
#pragma omp simd
    for (int i = 0; i < kLanes; ++i) {
      const double raised = places[i] > lowest ? places[i] : lowest;
      // One pixel on, so that truncating rounds down.
      const double place = (raised < highest ? raised : highest) + 1;
      const auto whole = static_cast<int32_t>(place);
      fractions[i] = static_cast<float>(place - whole);
      below[i] = __builtin_isnan(places[i]) ? -1 : whole;
    }
    const Part lanes{static_cast<int>(least(kLanes, job.count - first))};
    for (int tap = 0; tap < 2; ++tap) {
      const Int32s pixel = load<Int32s>(below) - 1 + tap;
      const Int32s counts = (pixel >= 0) & (pixel < job.pixels);
      store(job.positions + tap * job.tap_stride + first, pixel & counts, lanes);
      store(job.weights + tap * job.tap_stride + first,
            counts ? (tap == 0 ? 1 - load(fractions) : load(fractions)) : Floats{}, lanes);
    }
  }
}

}  // namespace

void add_sampling(Kernels& kernels) {
  kernels.axis.resample = resample;
  kernels.axis.gathered_sums = gathered_sums;
  kernels.axis.linear_taps = linear_taps;
}

}  // namespace ferrule::cpu::FERRULE_ISA
