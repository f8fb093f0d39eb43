#pragma once

#include "ferrule/training.h"
#include "ops/term.h"

namespace ferrule::training {

/// Adds the scalar loss of a float `output` to its graph, and a last input for the targets if there are any.
Term add_loss(Term output, const TrainingOptions& options);

}  // namespace ferrule::training
