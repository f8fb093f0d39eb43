#include "backends/cpu/conv/choice.h"

#include "backends/cpu/conv/node_shapes.h"

namespace ferrule::cpu {

LayerChoice choose_layer(const Node& node, const LayerRecipe& recipe) {
  const Window* window = window_of(node);
  if (!window || recipe.input_scales != kAbsent) return {make_dense_layer, true};
  if (node.as<ConvTranspose>()) {
    const int64_t x_stride = recipe.shape.is_one_column ? 1 : window->stride(1);
    return {[=](const LayerRecipe& whole) { return make_transposed_layer(whole, window->stride(0), x_stride); }};
  }
  if (suits_depthwise_layer(recipe)) {
    return {[=](const LayerRecipe& whole) { return make_depthwise_layer(whole, *window); }, false, true};
  }

  // For a free size, the guesses below are a middle layer of an image model, and a long line.
  const auto size = [&](size_t axis, int64_t guess) {
    const Dim dim = node.output()->shape[axis];
    return dim.known() ? std::min<int64_t>(dim.number(), 1 << 20) : guess;
  };
  const size_t last = lone_axis(node).value_or(1);
  const int64_t stride = window->stride(last);
  if (const int64_t pixels = best_pixel_group(recipe, stride, size(last + 1, 255)); pixels > 1) {
    return {[=](const LayerRecipe& whole) { return make_pixel_group_layer(whole, stride, pixels); }};
  }
  // A free length may be a stream's, of a few outputs.
  if (stride == 1 && suits_line_winograd_layer(recipe, size(last + 1, 1))) return {make_line_winograd_layer};
  if (const int tile =
          has_winograd_window(node) ? best_winograd_tile(recipe, size(0, 1), size(1, 28), size(2, 28)) : 0) {
    return {[=](const LayerRecipe& whole) { return make_winograd_layer(whole, tile); }, true};
  }
  return {make_dense_layer, true};
}

}  // namespace ferrule::cpu
