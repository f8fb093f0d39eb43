#pragma once

#include "comparison/layers.h"
#include "options.h"

namespace ferrule::cli {

struct Comparison {
  /// Of the models as they are.
  std::vector<Layer> outputs;
  /// With every layer made an output, which keeps them from being fused.
  std::vector<Layer> layers;
  double tolerance = 0;

  /// The first layer that departs.
  std::optional<size_t> culprit;
  /// Whether it departs only when it is fused with the layers before it. Its difference is then from such a run.
  bool only_when_fused = false;

  bool departs(const Layer& layer) const { return layer.difference.error() > tolerance; }
};

/// Runs both on the subject's inputs. A negative `tolerance` asks for one that suits the models' types.
Comparison compare(const Options& subject, const Options& baseline, double tolerance);

}  // namespace ferrule::cli
