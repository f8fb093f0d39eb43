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

/// Winograd's tile of that side, or with 0 the direct sum.
MakeLayer square_window(int tile) {
  if (tile == 0) return make_dense_layer;
  return [tile](const LayerRecipe& whole) { return make_winograd_layer(whole, tile); };
}

/// Floats start as tiles of 2, which are never far from the best. Tiles of integers take several times the memory.
LayerChoice three_by_three_of_free_size(const LayerRecipe& recipe) {
  const int usual = recipe.kind.is_real() ? 2 : 0;
  LayerChoice choice{square_window(usual), true};
  std::vector<int> tiles;
  for (const int tile : {4, 2, 0}) {
    if (tile == usual || (tile > 0 && !allows_winograd_tile(recipe, tile))) continue;
    tiles.push_back(tile);
    choice.others.push_back(square_window(tile));
  }
  choice.choose_other = [usual, tiles](const LayerRecipe& whole, const ImageSizes& output) -> std::optional<size_t> {
    const auto cycles = [&](int tile) { return winograd_cycles(whole, tile, output); };
    const auto best = std::ranges::min_element(tiles, {}, cycles);
    // Another form takes memory of its own, so it has to save a fifth of the time.
    if (cycles(*best) >= 0.8 * cycles(usual)) return std::nullopt;
    return best - tiles.begin();
  };
  return choice;
}

/// A free length may be a stream's, of a few outputs, so it starts as a dense layer.
LayerChoice line_winograd(const LayerRecipe& recipe, int64_t stride, bool is_free) {
  const MakeLayer make = [stride](const LayerRecipe& whole) { return make_line_winograd_layer(whole, stride); };
  if (!is_free) return {make};
  if (gemm::Gemm::dispatch_for(*recipe.kernels.gemm, recipe.kind.gemm_types(),
                               recipe.shape.height * recipe.shape.inputs)
          .format()
          .a != Number::Float) {
    return {make_dense_layer, true};
  }
  return {.make = make_dense_layer,
          .others = {make},
          .choose_other = [stride](const LayerRecipe& whole, const ImageSizes& output) {
            return suits_line_winograd_layer(whole, stride, output.lines) ? std::optional<size_t>(0) : std::nullopt;
          }};
}

}  // namespace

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
  const Dims& output = node.output()->shape;
  if (recipe.filters && suits_line_winograd_layer(recipe, stride, size(last + 1, 1 << 20))) {
    return line_winograd(recipe, stride, !output[last + 1].known());
  }
  const ImageSizes sizes{size(0, 1), size(1, 28), size(2, 28)};
  if (has_winograd_window(node, 5)) return {square_window(best_tile(recipe, sizes)), true};
  const int tile = has_winograd_window(node) ? best_tile(recipe, sizes) : 0;
  // A layer that has no use for Winograd even at the guess has no choice to make.
  if (tile > 0 && recipe.filters && !recipe.kind.has_halves() && !(output[1].known() && output[2].known())) {
    return three_by_three_of_free_size(recipe);
  }
  return {square_window(tile), true};
}

}  // namespace ferrule::cpu
