#pragma once

#include <string>
#include <vector>

#include "ferrule/model.h"

namespace ferrule::cli {

/// What `--labels` gives: those in a file, or for the word `model` the model's own. None for an empty argument.
std::vector<std::string> read_labels(const std::string& argument, const Model& model);
/// From the keys of its maps, its metadata, or the files that a TFLite model carries. Empty if it has none.
std::vector<std::string> own_labels(const Model& model);

}  // namespace ferrule::cli
