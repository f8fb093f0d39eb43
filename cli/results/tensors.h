#pragma once

#include <span>

#include "ferrule/model.h"
#include "results/result.h"

namespace ferrule::cli {

/// A line for each output, with its first few elements. Its JSON has them all if `with_values`.
void add_tensors(Result& result, const std::vector<Port>& ports, std::span<const Tensor> outputs, bool with_values);

/// Writes output_0.npy and so on. Files are never named after outputs, whose names may hold anything.
void write_tensors(const std::string& folder, std::span<const Tensor> outputs);
/// Each output of several runs as one tensor, with a new first axis.
std::vector<Tensor> stacked(const std::vector<std::vector<Tensor>>& runs);

}  // namespace ferrule::cli
