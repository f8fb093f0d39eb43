#pragma once

#include "backends/backend.h"
#include "base/isa.h"

namespace ferrule {
namespace cpu {
struct Kernels;
}

/// SIMD kernels on the process's threads. `isa` must be one of available_isas().
const Backend& cpu_backend(Isa isa);
/// With kernels that are of no instruction set, such as a test's emulation.
std::unique_ptr<const Backend> make_cpu_backend(const cpu::Kernels& kernels);

}  // namespace ferrule
