#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "base/isa.h"

namespace ferrule::testing {

/// Those of an instruction set, but with a microkernel in plain code that rounds as AVX-512's vcvtneps2bf16 and
/// vdpbf16ps do.
const cpu::Kernels& kernels_with_emulated_bfloat16(Isa isa);

}  // namespace ferrule::testing
