#pragma once

#include "ferrule/training.h"

namespace ferrule::training {

/// A weight, and what goes with it from step to step. All are contiguous float32 of one shape.
struct Parameter {
  /// Starts with a copy of `initial`, and zeros for the rest.
  Parameter(const Tensor& initial, const TrainingOptions& options);

  Tensor value;
  Tensor gradient;
  /// Running means of the gradient and of its square; absent where the optimiser has no use for them.
  Tensor momentum;
  Tensor variance;
};

/// Fails if a number that the optimiser takes is out of its range.
void check_optimizer(const TrainingOptions& options);

/// Makes step number `step`, counted from 1. It works in place, where a graph would need two copies of everything.
void update(std::span<const Parameter> parameters, const TrainingOptions& options, int64_t step, int threads);

/// Adds `share * part` to `sum`, which starts anew unless it is to `keep` what it has.
void accumulate(const Tensor& sum, bool keep, float share, const Tensor& part);

}  // namespace ferrule::training
