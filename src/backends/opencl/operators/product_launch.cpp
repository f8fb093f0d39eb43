#include "operators/product_launch.h"

namespace ferrule::opencl {
namespace {

bool is_padded(const backend::Slide& slide) {
  return slide.pad_begin > 0 || (slide.output - 1) * slide.stride + (slide.kernel - 1) * slide.dilation >= slide.input;
}

struct Tiling {
  int64_t pixels;
  int64_t vectors = 1;
  int64_t shares = 1;
};

/// The largest tile that leaves enough work-items to fill the device. If even the smallest does not, they share the
/// depth.
Tiling tiling_for(const Product& product, const DeviceTraits& device) {
  constexpr int64_t kMostShares = 16;
  constexpr int64_t kLeastDepthOfAShare = 16;
  const int64_t width = product.window.across.output;
  const int64_t group_columns = product.columns() / product.groups;
  const auto items = [&](const Tiling& tiling) {
    return product.tiles(tiling.pixels) * product.groups * ceil_div(group_columns, 4 * tiling.vectors) * tiling.shares;
  };
  if (width > 1 && group_columns > 4) {
    // A phone's GPU has 64 registers for a work-item, and would spill the largest tile.
    if (!device.shares_memory && width > 4 && items({8, 2}) >= device.occupancy) return {8, 2};
    if (items({4, 2}) >= device.occupancy) return {4, 2};
  }
  Tiling tiling{width > 1 ? 4 : 1};
  while (items(tiling) < device.occupancy && tiling.shares < kMostShares &&
         product.depth() >= 2 * tiling.shares * kLeastDepthOfAShare) {
    tiling.shares *= 2;
  }
  return tiling;
}

/// Starts either kernel, with the parameters that both have.
Launch start_launch(const std::string& file, const Product& product, int64_t tile_pixels, const Epilogue& epilogue) {
  const bool is_integer = product.arithmetic != backend::Arithmetic::Real;
  const Reading operands = is_integer ? Reading::Centered : Reading::Real;
  const Reading sums = is_integer ? Reading::Stored : Reading::Real;
  Launch launch(file);
  launch.define("INTEGER", is_integer)
      .define("REQUANTIZED", static_cast<bool>(product.multipliers))
      .define("BIASED", static_cast<bool>(product.bias))
      .define("TRANSPOSED", product.transposed)
      .define("TILE_PIXELS", tile_pixels)
      .input("x", product.x, Frame::of(product.x.shape()), operands)
      .input("w", product.w, {product.w_split}, operands);
  if (product.bias) launch.input("bias", product.bias, {}, sums);
  if (product.multipliers) {
    const auto [lowest, highest] = range_of(epilogue.type.data_type());
    launch.input("multipliers", product.multipliers, {})
        .with(epilogue.type.quantization()->zero_points[0], lowest, highest);
  }
  return launch.output(epilogue, Frame::of(epilogue.writes.front().place.shape()), sums)
      .with(Window2d::argument(product.window.down), Window2d::argument(product.window.across),
            product.tiles(tile_pixels), product.groups, product.depth(), product.columns() / product.groups);
}

Launch depthwise_launch(const Product& product, const Epilogue& epilogue) {
  constexpr int64_t kTilePixels = 4;
  return start_launch("depthwise", product, kTilePixels, epilogue)
      .define("ONE_TO_ONE", product.depth() == 1 && product.columns() == product.groups)
      .over(ceil_div(product.columns(), 4), product.tiles(kTilePixels));
}

Launch tiled_launch(const Product& product, const DeviceTraits& device, const Epilogue& epilogue) {
  const Tiling tiling = tiling_for(product, device);
  const int64_t blocks = product.groups * ceil_div(product.columns() / product.groups, 4 * tiling.vectors);
  const std::vector<Run> w_rows = runs_of(product.w.view, 0, product.w_split);
  Launch launch = start_launch("product", product, tiling.pixels, epilogue);
  launch.shares = tiling.shares;
  return launch.define("TILE_VECTORS", tiling.vectors)
      .define("SPLIT", tiling.shares > 1)
      .define("PADDED", product.transposed || is_padded(product.window.across))
      .with(product.batched ? product.depth() : 0, w_rows.empty() ? 0 : w_rows.front().stride)
      .over(blocks, product.tiles(tiling.pixels));
}

}  // namespace

void launch_product(CommandWriter& commands, Product product, const Epilogue& epilogue) {
  // Each input is read many times, so one whose channels are apart repays a copy.
  if (product.x.shape().back() > 1 && product.x.view.strides().back() != 1) product.x = commands.dense(product.x);
  const bool has_narrow_groups =
      product.groups > 1 && (product.depth() % 4 != 0 || product.columns() / product.groups % 4 != 0);
  const backend::Slide& down = product.window.down;
  const backend::Slide& across = product.window.across;
  const int64_t places = product.transposed ? down.input * across.input : down.output * across.output;
  commands.add(has_narrow_groups ? depthwise_launch(product, epilogue)
                                 : tiled_launch(product, commands.device().traits(), epilogue),
               2 * static_cast<double>(product.images * places * product.columns()) *
                   static_cast<double>(product.taps() * product.depth()));
}

}  // namespace ferrule::opencl
