#pragma once

#include "graph/graph.h"

namespace ferrule::training {

/// The constants of a tidy graph that are worth training, as far as the nodes from `first_node` on read them, in
/// running order. Each gets a name of its own if it lacks one.
Values find_weights(const Graph& graph, size_t first_node = 0);
/// A weight, or any other real constant. Fails if there is none of that name.
Value* find_constant(const Graph& graph, std::string_view name);

/// A graph whose last inputs stand for what were constants.
struct Thawed {
  /// Gives `outputs` of `source`. Whatever depends on the `weights`, or on the `varying` inputs, computes in floats.
  Thawed(const Graph& source, const Values& weights, const Values& outputs, const Values& varying = {});

  size_t first_weight() const { return graph.inputs().size() - initial.size(); }
  Values weights() const;

  Graph graph;
  /// In the types that they are stored in.
  std::vector<Tensor> initial;
};

/// `graph` with `weights` in place of its last inputs. It takes `inputs`, if given, for the others, and converts them.
Graph freeze(const Graph& graph, std::span<const Tensor> weights, std::span<const TensorInfo> inputs = {});

}  // namespace ferrule::training
