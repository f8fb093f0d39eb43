#pragma once

#include "gemm/operands.h"
#include "simd/vectors.h"

namespace ferrule::gemm::FERRULE_ISA {
using namespace simd::FERRULE_ISA;  // NOLINT(google-build-using-namespace)

/// For operands that are read once, in bytes. It covers memory's latency of about 100 ns at the 25 GB/s that a core
/// draws.
constexpr int kPrefetchDistance = 3072;

}  // namespace ferrule::gemm::FERRULE_ISA
