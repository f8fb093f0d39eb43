#pragma once

#include <string>
#include <vector>

#include "base/cores.h"
#include "base/isa.h"

namespace ferrule::cpu {

/// Lines for `ferrule devices`: the threads and the instruction set, each kind of core with its caches as the /sys
/// below `root` gives them, and the microkernels for large products.
std::vector<std::string> describe(const Cores& cores, Isa isa, const std::string& root);

}  // namespace ferrule::cpu
