#pragma once

#include <deque>

#include "backends/cpu/layers/stage.h"

namespace ferrule::cpu {

inline constexpr size_t kMostStages = 8;

/// A step that runs stages, each on the result of the one before. They must outlive it. The first reads the kernel's
/// input 0, and the last writes its output.
Step plan_stages(const std::deque<Stage>& stages, const Planning& planning);

}  // namespace ferrule::cpu
