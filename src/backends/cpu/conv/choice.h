#pragma once

#include "backends/cpu/conv/layers.h"

// Choosing the algorithm for a convolution or a product with one matrix.
namespace ferrule::cpu {

struct LayerChoice {
  std::function<std::unique_ptr<const Layer>(const LayerRecipe&)> make;
  /// Whether it is one GEMM over the weights. It can then add a residual, and reads the weights only once to pack them.
  bool is_plain = false;
  bool is_depthwise = false;
};

LayerChoice choose_layer(const Node& node, const LayerRecipe& recipe);

}  // namespace ferrule::cpu
