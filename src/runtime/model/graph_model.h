#pragma once

#include <functional>

#include "formats/model_file.h"

// Models that come from a graph, and not from a file.
namespace ferrule {

/// As ModelFile::import.
using ImportGraph = std::function<Graph(std::span<const TensorInfo> inputs)>;

Model model_of(ImportGraph import, Signature signature, Metadata metadata, const LoadOptions& options);
/// The model keeps a copy of the graph.
Model model_of(const Graph& graph, Signature signature, Metadata metadata, const LoadOptions& options);

}  // namespace ferrule
