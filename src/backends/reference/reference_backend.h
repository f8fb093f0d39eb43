#pragma once

#include "backends/backend.h"

namespace ferrule {

/// Runs every operator by its plain evaluation, one node at a time, on one thread.
const Backend& reference_backend();

/// A step that does the work of any compiled op that way. Other back ends use it for the sizes that deserve no fast
/// path, such as a product over no elements. `reason` is for Step::fallback.
Step plan_on_reference(const CompiledOp& compiled, const Planning& planning, const char* reason);
/// Leaves the sizes that a compiled op does not `suit` to plan_on_reference.
void fall_back_unless(CompiledOp& compiled, std::function<bool(const Planning&)> suits, const char* reason);

}  // namespace ferrule
