#include "operators/product_launch.h"

#include "operators/product_tiling.h"
#include "operators/product_weights.h"

namespace ferrule::opencl {
namespace {

bool is_padded(const backend::Slide& slide) {
  return slide.pad_begin > 0 || (slide.output - 1) * slide.stride + (slide.kernel - 1) * slide.dilation >= slide.input;
}

bool is_integer(const Product& product) { return product.arithmetic != backend::Arithmetic::Real; }
Reading operands_of(const Product& product) { return is_integer(product) ? Reading::Centered : Reading::Real; }

/// Adds what both kernels have after their operands.
Launch& add_results(Launch& launch, const Product& product, int64_t tile_pixels, int64_t tiles_in_line,
                    const Epilogue& epilogue) {
  const Reading sums = is_integer(product) ? Reading::Stored : Reading::Real;
  launch.define("INTEGER", is_integer(product))
      .define("REQUANTIZED", static_cast<bool>(product.multipliers))
      .define("BIASED", static_cast<bool>(product.bias))
      .define("TRANSPOSED", product.transposed)
      .define("TILE_PIXELS", tile_pixels);
  if (product.bias) launch.input("bias", product.bias, {}, sums);
  if (product.multipliers) {
    const auto [lowest, highest] = range_of(epilogue.type.data_type());
    launch.input("multipliers", product.multipliers, {})
        .with(epilogue.type.quantization()->zero_points[0], lowest, highest);
  }
  return launch.output(epilogue, Frame::of(epilogue.writes.front().place.shape()), sums)
      .with(Window2d::argument(product.window.down), Window2d::argument(product.window.across),
            product.lines() * tiles_in_line, tiles_in_line, product.groups, product.depth(),
            product.columns() / product.groups);
}

Launch depthwise_launch(const Product& product, const Epilogue& epilogue) {
  constexpr int64_t kTilePixels = 4;
  const int64_t tiles_in_line = product.tiles_in_line(kTilePixels);
  Launch launch("depthwise");
  launch.input("x", product.x, Frame::of(product.x.shape()), operands_of(product))
      .input("w", product.w, {product.w_split}, operands_of(product));
  return add_results(launch, product, kTilePixels, tiles_in_line, epilogue)
      .define("ONE_TO_ONE", product.depth() == 1 && product.columns() == product.groups)
      .over(ceil_div(product.columns(), 4), product.lines() * tiles_in_line);
}

/// For kernels/product_operands.cl.
void add_operands(Launch& launch, const Product& product, const Tiling& tiling, const DeviceTraits& device) {
  const PackedProduct& packed = *product.packed;
  const bool is_padded_anywhere = is_padded(product.window.down) || is_padded(product.window.across);
  launch.define("PADDED", product.transposed || is_padded_anywhere)
      .define("RAGGED", product.depth() % (4 * tiling.quads) != 0)
      .define("HALVES", tiling.halves)
      .define("DOT", tiling.dot ? static_cast<int>(device.dot) : 0)
      .define("SIGN_FLIP", tiling.dot && product.x.view.data_type() == DataType::UInt8 ? "(int)0x80808080" : "0")
      .define("PACKED_BITS", packed.packed_bits)
      .define("BLOCK_QUADS", packed.block_quads)
      .define("ASYMMETRIC", packed.is_asymmetric)
      .define("SCALED", static_cast<bool>(product.scales))
      .input("x", product.x, Frame::of(product.x.shape()), tiling.dot ? Reading::Stored : operands_of(product))
      .input("w", tiling.variant == Variant::Images ? product.w_image : product.w, {product.w_split},
             product.zero_points ? Reading::Stored : operands_of(product));
  if (product.zero_points) launch.input("zero_points", product.zero_points, {1}, Reading::Stored);
  if (product.scales) launch.input("scales", product.scales, {1});
  if (tiling.dot) launch.input("offsets", product.offsets, {}, Reading::Stored);
}

void add_group(Launch& launch, const Tiling& tiling, const DeviceTraits& device) {
  const bool is_intel = tiling.variant == Variant::Subgroups && device.subgroups == Subgroups::Intel;
  launch.shares = tiling.shares;
  launch.define("LOCAL", tiling.variant == Variant::Local)
      .define("SUBGROUPS", tiling.variant == Variant::Subgroups)
      .define("SUBGROUP_SIZE", is_intel ? "GROUP_COLUMNS" : "get_sub_group_size()")
      .define("SPLIT", tiling.shares > 1)
      .define("GROUP_COLUMNS", tiling.group_columns)
      .define("GROUP_TILES", tiling.group_tiles);
  if (tiling.group_columns == 1) {
    launch.define("GROUP_ATTRIBUTES", "");
  } else {
    launch.in_groups_of(tiling.group_columns, tiling.group_tiles, tiling.shares,
                        is_intel ? ", intel_reqd_sub_group_size(GROUP_COLUMNS)" : "");
  }
  launch.program.needs_newer_language =
      (tiling.variant == Variant::Subgroups && !is_intel) || (tiling.dot && device.dot == DotInstruction::Khronos);
}

Launch tiled_launch(const Product& product, const Tiling& tiling, const DeviceTraits& device,
                    const Epilogue& epilogue) {
  // Each product of halves is good to 2^-11, and a chunk adds up sixteen.
  constexpr double kToleranceOfHalves = 1e-2;
  Launch launch("product");
  launch.way = tiling.name();
  if (tiling.halves) launch.tolerance = kToleranceOfHalves;
  if (is_integer(product)) launch.tolerance = 0;
  launch.define("TILE_VECTORS", tiling.vectors).define("QUADS", tiling.quads);
  add_group(launch, tiling, device);
  add_operands(launch, product, tiling, device);
  const int64_t tiles_in_line = tiling.tiles_in_line(product);
  const std::vector<Run> w_rows = runs_of(product.w.view, 0, product.w_split);
  const uint32_t padding = tiling.dot ? static_cast<uint8_t>(signed_zero_point(product.x.type())) * 0x01010101U : 0;
  add_results(launch, product, tiling.pixels, tiles_in_line, epilogue)
      .with(tiling.blocks(product), product.batched ? product.w.shape()[product.w_split - 1] : 0,
            w_rows.empty() ? 0 : w_rows.front().stride)
      .with(Argument(static_cast<int32_t>(padding)))
      .over(product.groups * tiling.blocks(product), product.lines() * tiles_in_line);
  if (tiling.shares > 1) launch.with(LocalMemory{static_cast<size_t>(16 * tiling.pixels * tiling.vectors)});
  return launch;
}

}  // namespace

void launch_product(CommandWriter& commands, Product product, bool is_depthwise, const Epilogue& epilogue) {
  // Each input is read many times, so one whose channels are apart repays a copy.
  if (product.x.shape().back() > 1 && product.x.view.strides().back() != 1) product.x = commands.dense(product.x);
  const backend::Slide& down = product.window.down;
  const backend::Slide& across = product.window.across;
  const int64_t places = product.transposed ? down.input * across.input : down.output * across.output;
  const double flops = 2 * static_cast<double>(product.images * places * product.columns()) *
                       static_cast<double>(product.taps() * product.depth());
  if (is_depthwise) return commands.add(depthwise_launch(product, epilogue), flops);

  const DeviceTraits& device = commands.device().traits();
  if (product.packed->image && product.columns() > 1)
    product.w_image = commands.through_image(product.w, product.packed->image);
  Launch launch = tiled_launch(product, default_tiling(product, device), device, epilogue);
  if (!device.is_variant_forced) {
    launch.ways = [product, epilogue, &device] {
      std::vector<Launch> ways;
      for (const Tiling& tiling : all_tilings(product, device)) {
        ways.push_back(tiled_launch(product, tiling, device, epilogue));
      }
      return ways;
    };
  }
  commands.add(std::move(launch), flops);
}

}  // namespace ferrule::opencl
