#pragma once

#include "backends/cpu/elementwise/chain.h"

namespace ferrule::cpu {

/// Whether the node is elementwise, and of types that a chain can compute with.
bool is_chainable(const Node& node);

/// The instructions that compute `nodes`. What they read from outside is added to `inputs`.
std::vector<Chain::Instruction> write_instructions(const MapKernels& kernels, std::span<const Node* const> nodes,
                                                   std::vector<const Value*>& inputs);

}  // namespace ferrule::cpu
