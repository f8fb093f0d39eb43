#pragma once

#include "backends/backend.h"
#include "backends/cpu/kernels/kernels.h"

namespace ferrule::cpu {

/// A step that moves elements between any two layouts of one type and shape.
Step plan_copy(const Kernels& kernels, const Tensor& from, const Tensor& to, int threads);

}  // namespace ferrule::cpu
