#pragma once

#include <deque>

#include "backends/cpu/conv/fused_layer.h"

namespace ferrule::cpu {

inline constexpr size_t kMostFusedLayers = 8;

/// A step that runs layers, each on the result of the one before. They must outlive it. The first reads the kernel's
/// input 0, and the last writes its output.
Step plan_layers(const std::deque<FusedLayer>& layers, const Planning& planning);

}  // namespace ferrule::cpu
