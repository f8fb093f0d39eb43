#pragma once

#include "backends/cpu/kernels/families.h"
#include "simd/vectors.h"

// What each source file of this folder starts from.
FERRULE_DECLARE_KERNELS(FERRULE_ISA)

namespace ferrule::cpu::FERRULE_ISA {
using namespace simd::FERRULE_ISA;  // NOLINT(google-build-using-namespace)
}
