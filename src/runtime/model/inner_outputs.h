#pragma once

#include "formats/model_file.h"

namespace ferrule {

/// Tidies a freshly imported graph, and gives each tensor that passes between the file's nodes a name of its own. One
/// that has none gets its node's, and a name that is taken gets "#2", "#3" and so on.
void name_tensors(Graph& graph, const Signature& signature);

/// The same file, but its main entry point gives the tensors of these names, and the outputs that `ties` need.
std::unique_ptr<ModelFile> with_outputs(std::unique_ptr<ModelFile> file, std::span<const std::string> names,
                                        std::span<const StateTie> ties);

}  // namespace ferrule
