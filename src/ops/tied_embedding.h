#pragma once

#include "graph/graph.h"

// A language model often uses one table twice: a Gather looks up its rows, and a later MatMul multiplies by its
// transpose. That table may be the largest of the weights, so it should be held once.
namespace ferrule {

/// The MatMul after a Gather whose weights are the transpose of its constant table, or null.
const Node* find_tied_product(const Node& embedding);
/// The Gather before a MatMul whose table is the transpose of its constant weights, or null.
const Node* find_tied_embedding(const Node& product);

}  // namespace ferrule
