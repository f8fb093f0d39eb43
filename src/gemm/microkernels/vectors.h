#pragma once

#include "gemm/operands.h"
#include "simd/vectors.h"

namespace ferrule::gemm::FERRULE_ISA {
using namespace simd::FERRULE_ISA;  // NOLINT(google-build-using-namespace)

/// For operands that are read once, in bytes. It covers memory's latency of about 100 ns at the 25 GB/s that a core
/// draws.
constexpr int kPrefetchDistance = 3072;

FERRULE_INLINE void accumulate(Floats& sum, Floats x, Floats weights) {
#if defined(__AVX2__)
  // Written out, because the compiler would let the accumulators wander between registers, and then move them back.
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(weights));
#else
  sum = fma(x, weights, sum);
#endif
}

}  // namespace ferrule::gemm::FERRULE_ISA
