#pragma once

#include "training/weights.h"

// Cutting a classifier up for fine-tuning.
namespace ferrule::training {

/// The classifier up to its last layer, which gives float32 features [batch, count]. The weights of the last `layers`
/// convolutions and matrix products before that are thawed.
Thawed backbone_of(const Graph& classifier, size_t layers);

/// A backbone for one example, cut where the first weights that train come in.
struct Halves {
  Halves(const Thawed& backbone, const Shape& example);

  /// Gives what the rest needs of an example. That never changes, so it runs once for each.
  Graph frozen;
  /// Takes those, each with a further first axis for the examples, and then the weights. Gives the features.
  Graph rest;
};

}  // namespace ferrule::training
