#pragma once

#include "ferrule/model.h"

namespace ferrule::cli {

/// A box in the picture of a model: an input, a step or an output.
struct Vertex {
  /// For a port, the operators are "input" or "output", and there is no back end.
  StepInfo info;
  /// The boxes that it reads, which all come before it.
  std::vector<size_t> sources;
};

/// The model's inputs and states, its steps in order, and its outputs. Shape arithmetic is left out, since an export
/// may have more of that than of layers.
std::vector<Vertex> step_graph(const Model& model);

/// In Graphviz's language.
std::string dot_of(const std::vector<Vertex>& graph);

/// Such as "#a6cee3": light enough for black text.
std::string color_of_backend(const std::string& backend);

}  // namespace ferrule::cli
