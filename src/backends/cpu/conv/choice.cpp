#include "backends/cpu/conv/choice.h"

#include "backends/cpu/conv/node_shapes.h"

namespace ferrule::cpu {

namespace {

int best_tile(const LayerRecipe& recipe, const ImageSizes& output) {
  // The estimates leave out the larger weights and rounding errors, so a near tie goes to the direct sum.
  double least = 0.9 * winograd_cycles(recipe, 0, output);
  int best = 0;
  for (const int tile : {4, 2}) {
    // Weights that come with each run are transformed in each.
    const int64_t transforming =
        recipe.filters ? 0 : int64_t{tile + 2} * (tile + 2) * recipe.shape.inputs * recipe.shape.outputs;
    const double cycles = winograd_cycles(recipe, tile, output) + static_cast<double>(transforming);
    if (cycles >= least || !allows_winograd_tile(recipe, tile)) continue;
    least = cycles;
    best = tile;
  }
  return best;
}

}  // namespace

std::unique_ptr<const Layer> make_three_by_three(const LayerRecipe& recipe, int tile) {
  return tile == 0 ? make_dense_layer(recipe) : make_winograd_layer(recipe, tile);
}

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
  const int tile = has_winograd_window(node) ? best_tile(recipe, {size(0, 1), size(1, 28), size(2, 28)}) : 0;
  const Dims& output = node.output()->shape;
  // A layer that has no use for Winograd even at the guess has no choice to make.
  if (tile > 0 && recipe.filters && !recipe.kind.has_halves() && !(output[1].known() && output[2].known()))
    return {nullptr, true};
  return {[=](const LayerRecipe& whole) { return make_three_by_three(whole, tile); }, true};
}

}  // namespace ferrule::cpu
