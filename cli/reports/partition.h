#pragma once

#include <vector>

#include "ferrule/model.h"

namespace ferrule::cli {

/// Prints the stretches of steps that each back end runs, and why any step is not on the first. It prints nothing if
/// the processor has it all, as was asked.
void print_partition(const std::vector<StepInfo>& steps);

}  // namespace ferrule::cli
