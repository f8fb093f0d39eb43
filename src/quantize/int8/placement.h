#pragma once

#include "graph/graph.h"

namespace ferrule::quantizer {

/// Whether the node is a float32 convolution or matrix product of what a run computes, by constant weights.
bool is_layer(const Node& node);
/// Whether it looks up rows of a large float32 table.
bool is_embedding(const Node& node);
/// Whether each of its results is an element of an input, a constant of zero, or the bound of a clamp.
bool only_moves(const Node& node);
/// The inputs that hold the elements which the node works on.
std::span<Value* const> data_inputs(const Node& node);

/// Which nodes work on 8-bit integers. Besides the layers, those are the nodes on the way from one convolution to the
/// next, so whatever only leads to an output stays float, such as boxes that are joined to scores.
///
///     float -> round -> Conv -> Silu -> Add -> Conv -> float -> Sigmoid -> Concat -> output
///                       '--------- integers ------'
///
/// A matrix product always gives floats: its sums are scaled, and then meet a norm, a softmax or a residual stream.
struct Placement {
  /// `is_narrow` says, by their ids, which layers and embeddings may be quantised.
  Placement(const Graph& graph, const std::vector<bool>& is_narrow);

  // By the nodes' ids.
  std::vector<bool> on_integers;
  std::vector<bool> gives_integers;
};

}  // namespace ferrule::quantizer
