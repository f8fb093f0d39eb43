#pragma once

#include "backends/cpu/conv/layers.h"

// Choosing the algorithm for a convolution or a product with one matrix.
namespace ferrule::cpu {

struct LayerChoice {
  /// Null if the choice has to wait for the sizes: see LayerForms.
  std::function<std::unique_ptr<const Layer>(const LayerRecipe&)> make;
  /// Whether it is one GEMM over the weights. It can then add a residual, and reads the weights only once to pack them.
  bool is_plain = false;
  bool is_depthwise = false;
};

/// The recipe needs no output stage yet.
LayerChoice choose_layer(const Node& node, const LayerRecipe& recipe);

/// For a 3 x 3 convolution of stride 1: Winograd's tile of that side, or with 0 the direct sum.
std::unique_ptr<const Layer> make_three_by_three(const LayerRecipe& recipe, int tile);

}  // namespace ferrule::cpu
