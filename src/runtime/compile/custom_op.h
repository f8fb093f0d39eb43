#pragma once

#include "backends/backend.h"

namespace ferrule {

/// Calls the function of a Custom node on dense tensors, and allocates nothing to do so.
CompiledOp compile_custom(const Node& node);

}  // namespace ferrule
