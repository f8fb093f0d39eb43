#pragma once

#include "backends/cpu/conv/layers.h"

// Choosing the algorithm for a convolution or a product with one matrix.
namespace ferrule::cpu {

using MakeLayer = std::function<std::unique_ptr<const Layer>(const LayerRecipe&)>;

struct LayerChoice {
  MakeLayer make;
  /// Whether it is one GEMM over the weights. It can then add a residual, and reads the weights only once to pack them.
  bool is_plain = false;
  bool is_depthwise = false;
  /// Where free sizes decide, the other layers that they may call for: see LayerForms.
  std::vector<MakeLayer> others;
  /// One of those for these sizes, or none if `make` will do. The recipe has no filters.
  std::function<std::optional<size_t>(const LayerRecipe&, const ImageSizes&)> choose_other;
};

/// The recipe needs no output stage yet.
LayerChoice choose_layer(const Node& node, const LayerRecipe& recipe);

}  // namespace ferrule::cpu
