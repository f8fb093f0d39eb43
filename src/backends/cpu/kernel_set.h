#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "base/isa.h"

namespace ferrule::cpu {

/// `isa` must be one of available_isas().
const Kernels& kernels_for(Isa isa);

}  // namespace ferrule::cpu
