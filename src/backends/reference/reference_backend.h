#pragma once

#include "backends/backend.h"

namespace ferrule {

/// Runs every operator by its plain evaluation, one node at a time, on one thread.
const Backend& reference_backend();

/// A step that does the work of any kernel that way. Other back ends use it for the sizes that deserve no fast path,
/// such as a product over no elements.
/// `reason` is for Step::fallback.
Step plan_plainly(const Kernel& kernel, const Planning& planning, const char* reason);
/// Leaves the sizes that a kernel does not `suit` to plan_plainly.
void plan_plainly_unless(Kernel& kernel, std::function<bool(const Planning&)> suits, const char* reason);

}  // namespace ferrule
