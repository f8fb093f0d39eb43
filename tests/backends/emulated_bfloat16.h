#pragma once

#include "backends/cpu/kernels/kernels.h"

namespace ferrule::testing {

/// With products of halves in plain code that rounds as AVX-512's vcvtneps2bf16 and vdpbf16ps do.
cpu::Kernels with_emulated_bfloat16(cpu::Kernels kernels);

}  // namespace ferrule::testing
