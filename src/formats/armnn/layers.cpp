#include "formats/armnn/layers.h"

#include <algorithm>

namespace ferrule::armnn {

const LayerRule* find_rule(std::string_view type) {
  for (const LayerRules family : {elementwise_rules(), image_rules(), lstm_rules(), movement_rules(), plumbing_rules(),
                                  product_rules(), reduction_rules()}) {
    const auto found = std::ranges::find(family, type, &LayerRule::type);
    if (found != family.end()) return &*found;
  }
  return nullptr;
}

}  // namespace ferrule::armnn
