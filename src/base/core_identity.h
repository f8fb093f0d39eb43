#pragma once

#include "base/core_traits.h"

namespace ferrule {

/// The name and the kind of an Arm core, from its register MIDR_EL1, with the caches that it is mostly built with.
CoreTraits identify_arm_core(uint64_t midr);
/// The kind of an x86 processor, and else the defaults.
CoreTraits identify_x86_core();
/// The name of an x86 processor, and else nothing. It is apart, as a virtual machine is slow to answer.
std::string brand_of_own_core();

}  // namespace ferrule
