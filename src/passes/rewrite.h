#pragma once

#include <span>

#include "graph/graph.h"

namespace ferrule::passes {

/// A local rewrite. If `node` ends its pattern, it adds what it needs and returns a value equal to the node's first
/// output; else null. It leaves the old nodes alone, so whatever else reads them still can.
using Rule = Value* (*)(Graph& graph, Node& node);

/// Runs the shape rule again where it left something open, since rewrites upstream may have settled it.
void refresh(const Node& node);

/// Offers each node to the rules, in running order, and then the nodes that the first rule to accept it has added.
/// Takes a tidy graph and leaves one. Returns whether any rule applied.
bool sweep(Graph& graph, std::span<const Rule> rules);

/// Adds a node that does the work of `node` on other inputs, with the same output types.
Node* add_like(Graph& graph, const Node& node, const Op& op, Values inputs);
/// The first output of a copy of `node` that has `replacement` for input `index`.
Value* with_input(Graph& graph, const Node& node, size_t index, Value* replacement);

}  // namespace ferrule::passes
