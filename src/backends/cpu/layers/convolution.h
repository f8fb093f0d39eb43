#pragma once

#include "backends/cpu/draft.h"

namespace ferrule::cpu {

/// Compiles a node that Stage accepts, and the layers after it that are best run in bands with it.
void compile_layers(const Node& node, Draft& draft);

}  // namespace ferrule::cpu
