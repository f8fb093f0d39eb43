#pragma once

#include "runtime/compile/program.h"

namespace ferrule {

/// Who runs each node of a graph.
struct Placement {
  /// In running order. The `backend` of the runtime's own is the number of back ends.
  std::vector<Subgraph> subgraphs;
  /// By a node's id: why the back ends before its own did not take it.
  std::vector<std::string> fallbacks;
};

/// `kinds` says, by a node's id, what the runtime could do itself. Fails with a list of the other nodes that no back
/// end supports.
Placement place_nodes(const Graph& graph, std::span<const Task::Kind> kinds, const Backends& backends);

}  // namespace ferrule
