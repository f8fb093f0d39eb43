#pragma once

#include <span>
#include <string>
#include <vector>

#include "ferrule/tensor.h"

namespace ferrule::cli {

std::vector<std::string> read_labels(const std::string& path);

/// Prints the `top` classes of each row of the first output that has a score for each label.
void print_best_classes(std::span<const Tensor> outputs, std::span<const std::string> labels, size_t top);

}  // namespace ferrule::cli
