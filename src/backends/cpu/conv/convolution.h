#pragma once

#include "backends/cpu/draft.h"

namespace ferrule::cpu {

/// Compiles a node that a FusedLayer can start with, and the layers after it that are best run in bands with it.
void compile_layers(const Node& node, Draft& draft);
/// The same, if `node` only scales each channel of such a node's input, as in a squeeze-and-excite block, and the
/// scales are better applied to the weights. Else it returns false and changes nothing.
bool compile_scaled_layers(const Node& node, Draft& draft);

}  // namespace ferrule::cpu
