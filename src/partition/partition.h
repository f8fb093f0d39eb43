#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace ferrule {

/// Nodes that one back end runs together.
struct Subgraph {
  size_t backend = 0;
  /// In running order.
  std::vector<const Node*> nodes;
  /// What the nodes read but do not make, constants included, each once and in order of first use.
  std::vector<const Value*> inputs;
  /// What the nodes make that other subgraphs read, or that the graph returns, in order of making.
  std::vector<const Value*> outputs;
};

/// Splits a tidy graph into subgraphs, in running order. `backend_of` gives each node's back end, by the node's id.
///
/// It takes the ready nodes of one back end until none is left, earliest in the graph's order first, and then switches
/// to the back end of the earliest ready node. So no cycle can arise, and the result is the same every time.
/// The back ends in `devices` wait until no other has a ready node, so that the host interrupts them less.
std::vector<Subgraph> partition(const Graph& graph, std::span<const size_t> backend_of,
                                std::span<const size_t> devices = {});

}  // namespace ferrule
