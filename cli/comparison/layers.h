#pragma once

#include <span>

#include "comparison/difference.h"
#include "ferrule/model.h"

namespace ferrule::cli {

/// A tensor that the model under test and its baseline both have.
struct Layer {
  /// The node that makes it, which is not given for a model's outputs.
  std::string node;
  std::string operators;
  Port tensor;
  std::string baseline_tensor;
  /// The nearest layers that it depends on, which all come before it.
  std::vector<size_t> sources;

  std::string backend;
  Difference difference;
};

/// In running order. Tensors are paired by name and shape; or by position, if the graphs are alike but for their names
/// and their conversions.
std::vector<Layer> pair_layers(const Model& subject, const Model& baseline);
/// By name, or else by position.
std::vector<Layer> pair_outputs(const std::vector<Port>& subject, const std::vector<Port>& baseline);

}  // namespace ferrule::cli
