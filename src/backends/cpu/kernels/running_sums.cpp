#include "backends/cpu/kernels/family.h"

namespace ferrule::cpu::FERRULE_ISA {
namespace {

template <class T, class Total>
void sum_down(const RunningSums& job) {
  Total totals[kRunningColumns];
  const int64_t columns = job.columns;
  for (int64_t c = 0; c < columns; ++c) totals[c] = 0;
  for (int64_t r = 0; r < job.rows; ++r) {
    const auto* x = reinterpret_cast<const T*>(job.x.data + r * job.x.stride);
    auto* out = reinterpret_cast<T*>(job.out.data + r * job.out.stride);
    if (job.exclusive) {
#pragma omp simd
      for (int64_t c = 0; c < columns; ++c) {
        out[c] = static_cast<T>(totals[c]);
        totals[c] += x[c];
      }
    } else {
#pragma omp simd
      for (int64_t c = 0; c < columns; ++c) out[c] = static_cast<T>(totals[c] += x[c]);
    }
  }
}

void running_sums(const RunningSums& job) {
  switch (job.number) {
    // So few terms lose only a bit or two in float32.
    case Number::Float: return job.rows <= 8 ? sum_down<float, float>(job) : sum_down<float, double>(job);
    case Number::Float64: return sum_down<double, double>(job);
    case Number::Int32: return sum_down<int32_t, int32_t>(job);
    default: return sum_down<int64_t, int64_t>(job);
  }
}

}  // namespace

void add_running_sums(Kernels& kernels) { kernels.axis.running_sums = running_sums; }

}  // namespace ferrule::cpu::FERRULE_ISA
