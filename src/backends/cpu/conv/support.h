#pragma once

#include "backends/cpu/draft.h"

// Which nodes can be layers, and what such a layer can take part in.
namespace ferrule::cpu {

/// Empty if a FusedLayer can be made of the node.
std::string layer_refusal(const Node& node);
/// Whether the node has no window, or one whose steps can be multiplied by any tensor's strides without overflow.
bool has_short_steps(const Node& node);
bool are_finite(const Tensor& weights);
/// Whether such a node can read from and write to a ring of lines.
bool works_in_rings(const Node& node, const Draft& draft);
/// Whether the layer works on its float16 tensors as they are, which rounds its sums too.
bool keeps_halves(const Node& node, const Draft& draft);

/// Whether such a node can take a factor for each input channel of each image, and is faster than scaling the input.
bool repays_input_scales(const Node& node, const Draft& draft);

}  // namespace ferrule::cpu
