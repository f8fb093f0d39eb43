#pragma once

#include "runtime/model/graph_model.h"

namespace ferrule {

/// A model's main entry point as it is imported, which is what gradients and export start from.
struct SourceGraph {
  /// Fails if the model has state, or cannot be imported before a run.
  explicit SourceGraph(const Model& model);

  /// Fails, and lists the outputs, if there is none of that name. The empty name is the first one's.
  size_t find_output(std::string_view name) const;

  /// Tidy, with a symbol for each free size. The biases of quantised products have their scales.
  Graph graph;
  Signature signature;
  Metadata metadata;
  /// For the models that are made from this one.
  LoadOptions options;
};

/// The file that the model came from, or nothing.
const std::string& origin_of(const Model& model);

Port port_of(std::string name, const Value* value);
/// A graph's ports, by the names of its inputs.
Signature signature_of(const Graph& graph);

/// By the values' ids: whether each is one of `sources`, or is computed from one.
std::vector<bool> find_dependents(const Graph& graph, const Values& sources);

}  // namespace ferrule
