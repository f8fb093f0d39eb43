#pragma once

#include "backends/backend.h"
#include "base/isa.h"

namespace ferrule {

/// SIMD kernels on the process's threads. `isa` must be one of available_isas().
const Backend& cpu_backend(Isa isa);

}  // namespace ferrule
