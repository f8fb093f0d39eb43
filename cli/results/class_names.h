#pragma once

#include "results/classes.h"

namespace ferrule::cli {

/// For each of a data set's sorted class names, the model's classes that are a right answer. A name is a label or one
/// of a label's synonyms; or a number; or, with no labels, it stands for its position. `offset` is added to the last
/// two.
std::vector<std::vector<size_t>> match_classes(const std::vector<std::string>& names, const Scores& scores,
                                               size_t offset);

}  // namespace ferrule::cli
