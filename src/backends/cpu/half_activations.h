#pragma once

#include "backends/backend.h"

namespace ferrule::cpu {

/// Gives float16 to the tensors between convolutions, and to those of the simple layers among them. The graph's own
/// inputs and outputs stay float32, and so does whatever a node needs range for, such as a norm or a softmax.
void keep_activations_in_float16(Graph& graph, const Backend& cpu);

}  // namespace ferrule::cpu
