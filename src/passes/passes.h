#pragma once

#include "graph/graph.h"

namespace ferrule {

/// Rewrites a graph, and the graphs nested in it, into the canonical form that back ends expect, and leaves it tidy.
/// Its inputs and outputs keep their order, types and shapes.
void canonicalize(Graph& graph);

}  // namespace ferrule
