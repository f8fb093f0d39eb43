#pragma once

#include "base/system/processors.h"

// What the /sys and /proc below `root` say. Tests make up their own.
namespace ferrule {

/// Of a process that may run on `allowed`.
Cores find_cores(const std::vector<int>& allowed, const std::string& root);
/// `own` stands in for what they do not say.
CoreTraits find_core_traits(int processor, const CoreTraits& own, const std::string& root);

}  // namespace ferrule
