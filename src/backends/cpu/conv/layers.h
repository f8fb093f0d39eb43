#pragma once

#include "backends/cpu/conv/layer.h"
#include "ops/convolution.h"
#include "ops/pooling.h"

// The kinds of layer.
namespace ferrule::cpu {

/// What all kinds of convolution are made from.
struct LayerRecipe {
  const Kernels& kernels;
  const ProductKind& kind;
  FilterShape shape;
  /// Null if they come with each run.
  const Filters* filters;
  OutputStage output_stage;
  /// For a dense layer of floats with one tap: the position in a Call of a factor for each input channel of each image.
  size_t input_scales = kAbsent;
};

/// Any convolution, as a product of its windows with its weights.
std::unique_ptr<const Layer> make_dense_layer(const LayerRecipe& recipe);

bool suits_depthwise_layer(const LayerRecipe& recipe);
std::unique_ptr<const Layer> make_depthwise_layer(const LayerRecipe& recipe, const Window& window);

/// For that, where the processor sums such a layer's bytes as integers. Else null.
std::unique_ptr<const Layer> make_byte_depthwise_layer(const LayerRecipe& recipe, const Window& window);

struct ImageSizes {
  int64_t images;
  int64_t lines;
  int64_t pixels;
};

/// For a 3 x 3 or 5 x 5 convolution of stride 1. A `tile` is 2 or 4, the side of Winograd's tiles.
bool allows_winograd_tile(const LayerRecipe& recipe, int tile);
/// An estimate, which leaves out packing. A `tile` of 0 is the direct sum.
double winograd_cycles(const LayerRecipe& recipe, int tile, const ImageSizes& output);
std::unique_ptr<const Layer> make_winograd_layer(const LayerRecipe& recipe, int tile);

/// The same along the one axis of a convolution with constant weights, and with that many outputs.
bool suits_line_winograd_layer(const LayerRecipe& recipe, int64_t stride, int64_t length);
std::unique_ptr<const Layer> make_line_winograd_layer(const LayerRecipe& recipe, int64_t stride);

/// For a convolution with this stride along its last spatial axis, and about `length` outputs along it: how many of
/// them are best computed as one pixel.
int64_t best_pixel_group(const LayerRecipe& recipe, int64_t stride, int64_t length);
std::unique_ptr<const Layer> make_pixel_group_layer(const LayerRecipe& recipe, int64_t stride, int64_t pixels);

/// Its geometry's axes are those of the forward convolution, with input and output exchanged.
std::unique_ptr<const Layer> make_transposed_layer(const LayerRecipe& recipe, int64_t y_stride, int64_t x_stride);

std::unique_ptr<const Layer> make_pool_layer(const Kernels& kernels, const Pool& pool, const ElementType& input,
                                             int64_t channels, const ElementType& output,
                                             const OutputStage& output_stage);

}  // namespace ferrule::cpu
