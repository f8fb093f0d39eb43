#pragma once

#include "graph/graph.h"

namespace ferrule {

/// Positions among a file's outputs and inputs.
struct Tie {
  size_t output;
  size_t input;
};

/// The tied states that grow in place, as cache_rewriter.h shows. Their ports hold all their room, and more ports
/// follow the file's. All are int64, and one of shape [n, 0] only gives the size n.
///
///   inputs    [the most rows that any holds, 0], [the most room that any has, 0],
///             and for each: [its rows, 0], and their count as [1]
///   outputs   for each: the count after the run, as [1]
///
/// Takes a canonical graph, and returns those of `ties` that it has rewritten it for.
std::vector<Tie> let_states_grow(Graph& graph, std::span<const Tie> ties);

}  // namespace ferrule
