#pragma once

#include "backends/backend.h"

namespace ferrule {

/// Whether the runtime computes the node with no back end: it is the caller's, or it has strings or sequences.
bool is_own_step(const Node& node);
/// Works on dense tensors. Calling a Custom node's function allocates nothing.
CompiledOp compile_own_step(const Node& node);

}  // namespace ferrule
