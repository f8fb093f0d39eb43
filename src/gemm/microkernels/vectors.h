#pragma once

#include "gemm/operands.h"
#include "simd/vectors.h"

namespace ferrule::gemm::FERRULE_ISA {
using namespace simd::FERRULE_ISA;  // NOLINT(google-build-using-namespace)
}
