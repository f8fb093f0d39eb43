#pragma once

#include <span>
#include <string_view>

// The table from Arm NN's layers to their lowerings.
namespace ferrule::armnn {

class Lowering;

struct LayerRule {
  std::string_view type;
  void (*lower)(Lowering& layer);
};

/// Null if there is none.
const LayerRule* find_rule(std::string_view type);

// Each file in lowering/ gives its part of the table.
using LayerRules = std::span<const LayerRule>;
LayerRules elementwise_rules();
LayerRules image_rules();
LayerRules lstm_rules();
LayerRules movement_rules();
LayerRules plumbing_rules();
LayerRules product_rules();
LayerRules reduction_rules();

}  // namespace ferrule::armnn
