#pragma once

#include "graph/graph.h"

namespace ferrule {

/// Adds the nodes that give the gradient of the sum of `seed * result`, with respect to each of `sources`. That is
/// zeros for a source that `result` does not depend on. Nodes that do not lie between a source and the result get no
/// backward work.
///
/// The nodes must be in running order, and those on the way must work on plain floats. Fails with a list of the ones
/// that have no rule. Throws NeedsInputs if a rule needs a size that is a symbol.
Values gradient(Graph& graph, Value* result, Value* seed, const Values& sources);

/// The type of the gradient of a value of this type: float32 for 16-bit floats and quantised numbers, else its own.
ElementType widened_type(const ElementType& type);

/// Makes the operators that depend on `sources` compute in float32, in place of 16-bit floats and quantised integers,
/// whose steps have no gradient. They still saturate where their integers did, since that stands for many an activation
/// function. Takes a tidy graph and leaves one.
void compute_in_floats(Graph& graph, const Values& sources);

}  // namespace ferrule
