#pragma once

#include <string>
#include <vector>

#include "base/isa.h"
#include "base/system/processors.h"

namespace ferrule::cpu {

/// Lines for `ferrule devices`: the threads and the instruction set, each kind of core with its caches, and the
/// microkernels for large products.
std::vector<std::string> describe(const Cores& cores, Isa isa, CoreTraits (*traits_for)(int processor) = traits_of);

}  // namespace ferrule::cpu
