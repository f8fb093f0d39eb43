#include "backends/cpu/kernels/family.h"

// A GEMM with the roles exchanged: the weights are broadcast, and the vectors are loaded from the image as it lies.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

constexpr int kMostOutputs = 6;

/// A tile is some outputs by some spots, with up to 12 accumulators.
template <int Outputs>
void convolve(const PlanarConvolution& given, int64_t first_output) {
  const PlanarConvolution job = given;  // Stores cannot alias a copy.
  constexpr int kSpots = least(12 / Outputs, 8);
  const float* weights[Outputs];
  FERRULE_UNROLL
  for (int o = 0; o < Outputs; ++o) weights[o] = job.weights + (first_output + o) * (job.depth + 1) + 1;
  const bool clamps = job.lowest != -kInfinity || job.highest != kInfinity;

  for (int64_t first = 0; first < job.spot_count; first += kSpots) {
    // A short tile repeats its last spot.
    const auto spot = [&](int s) { return job.spots[least(first + s, job.spot_count - 1)]; };
    const std::byte* in[kSpots];
    Floats sums[Outputs][kSpots];
    FERRULE_UNROLL
    for (int s = 0; s < kSpots; ++s) {
      in[s] = job.in + spot(s).in;
      FERRULE_UNROLL
      for (int o = 0; o < Outputs; ++o) sums[o][s] = splat(weights[o][-1]);
    }
    for (int64_t k = 0; k < job.depth; ++k) {
      const int64_t offset = job.offsets[k];
      // The shorter side of the tile stays in registers, and the longer passes through one.
      if constexpr (Outputs > kSpots) {
        Floats x[kSpots];
        FERRULE_UNROLL
        for (int s = 0; s < kSpots; ++s) x[s] = load(in[s] + offset);
        FERRULE_UNROLL
        for (int i = 0; i < Outputs * kSpots; ++i)
          accumulate(sums[i / kSpots][i % kSpots], splat(weights[i / kSpots][k]), x[i % kSpots]);
      } else {
        Floats w[Outputs];
        FERRULE_UNROLL
        for (int o = 0; o < Outputs; ++o) w[o] = splat(weights[o][k]);
        FERRULE_UNROLL
        for (int i = 0; i < Outputs * kSpots; ++i)
          accumulate(sums[i % Outputs][i / Outputs], w[i % Outputs], load(in[i / Outputs] + offset));
      }
    }
    const auto write = [&](auto finish, auto lanes) FERRULE_INLINED {
      FERRULE_UNROLL
      for (int o = 0; o < Outputs; ++o) {
        std::byte* plane = job.out + job.planes[first_output + o];
        FERRULE_UNROLL
        for (int s = 0; s < kSpots; ++s) store(plane + spot(s).out, finish(sums[o][s]), lanes);
      }
    };
    const auto clamped = [&](Floats x) { return clamp(x, splat(job.lowest), splat(job.highest)); };
    if (job.lanes < kLanes) {
      write(clamped, Part{job.lanes});
    } else if (clamps) {
      write(clamped, Whole{});
    } else {
      write([](Floats x) { return x; }, Whole{});
    }
  }
}

void planar_convolution(const PlanarConvolution& job) {
  constexpr void (*kByOutputs[])(const PlanarConvolution&, int64_t) = {
      convolve<1>, convolve<2>, convolve<3>, convolve<4>, convolve<5>, convolve<kMostOutputs>};
  for (int64_t done = 0; done < job.outputs;) {
    // Two outputs or fewer wait for their loads, so they share with the last whole tile.
    const int64_t left = job.outputs - done;
    const int64_t count = left > kMostOutputs + 2 ? kMostOutputs : left > kMostOutputs ? 4 : left;
    kByOutputs[count - 1](job, done);
    done += count;
  }
}

}  // namespace

void add_planar(Kernels& kernels) { kernels.planar_convolution = planar_convolution; }

}  // namespace ferrule::cpu::FERRULE_ISA
