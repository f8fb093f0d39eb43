#include "operators/product_tiling.h"

#include <algorithm>
#include <bit>

namespace ferrule::opencl {
namespace {

/// Holds whole subgroups on most devices, and one that is larger is then partly empty.
constexpr int64_t kRowOfSubgroups = 64;

/// A variant's tiles, from the one that loads least to the one that makes most work-items.
std::vector<Tiling> tiles_of(Variant variant, const Product& product, const DeviceTraits& device) {
  const bool is_vector = product.window.across.output == 1;
  if (variant == Variant::Local) {
    return {{variant, 8, 2, 16, 16}, {variant, 8, 1, 16, 16}, {variant, 4, 1, 16, 16}, {variant, 4, 1, 8, 8}};
  }
  if (variant == Variant::Subgroups) {
    const int64_t row = device.subgroups == Subgroups::Intel ? device.subgroup_size : kRowOfSubgroups;
    return {{variant, 8, 1, row, kRowOfSubgroups / row}, {variant, 4, 1, row, kRowOfSubgroups / row}};
  }
  if (is_vector) return {{variant, 1, 1}};
  // Intel's compiler runs 16 work-items in a thread here, and then spills a wider tile of integers.
  if (device.subgroups == Subgroups::Intel && product.arithmetic != backend::Arithmetic::Real) return {{variant, 4, 1}};
  // A phone's GPU has 64 registers for a work-item, and would spill the largest tile.
  if (device.shares_memory) return {{variant, 4, 2}, {variant, 4, 1}};
  return {{variant, 8, 2}, {variant, 4, 2}, {variant, 4, 1}};
}

int64_t quads_for(const Tiling& tiling, const Product& product, const DeviceTraits& device) {
  const int64_t all = ceil_div(product.depth(), 4);
  const auto at_most = [&](int64_t quads) {
    return std::min(quads, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(all))));
  };
  // A pixel's part of a chunk is at least the 32 bytes that a GPU fetches at once.
  if (tiling.variant == Variant::Local) return at_most(tiling.dot ? 8 : tiling.vectors > 1 && !tiling.halves ? 2 : 4);
  if (tiling.variant == Variant::Subgroups) return at_most(device.subgroup_size / tiling.pixels);
  // A longer chunk keeps more loads in flight, and spreads the cost of scales and of flushing halves.
  int64_t quads = tiling.halves || tiling.pixels == 1 ? 4 : product.packed->packed_bits > 0 ? 2 : 1;
  while (all % quads != 0) quads /= 2;
  return quads;
}

bool fits(const Tiling& tiling, const Product& product, const DeviceTraits& device) {
  if (tiling.group_columns * tiling.group_tiles * tiling.shares > device.largest_group) return false;
  if (tiling.variant == Variant::Images) return static_cast<bool>(product.w_image);
  if (tiling.variant != Variant::Local) return device.offers(tiling.variant);
  const int64_t quad_bytes = tiling.dot ? 4 : tiling.halves ? 8 : 16;
  const int64_t staged = tiling.group_tiles * tiling.pixels + 4 * tiling.group_columns * tiling.vectors;
  // The pixels of a transposed convolution's group would each need other taps.
  return !product.transposed && staged * tiling.quads * quad_bytes <= device.local_bytes;
}

bool can_dot(const Product& product) { return product.offsets && !product.transposed && !product.batched; }
bool can_halve(const Product& product, const DeviceTraits& device) {
  return device.multiplies_halves && product.arithmetic == backend::Arithmetic::Real && product.packed->weights;
}

std::vector<Tiling> tilings_of(Variant variant, bool is_narrow, const Product& product, const DeviceTraits& device) {
  std::vector<Tiling> tilings = tiles_of(variant, product, device);
  for (Tiling& tiling : tilings) {
    tiling.dot = is_narrow && can_dot(product);
    tiling.halves = is_narrow && can_halve(product, device);
    tiling.quads = quads_for(tiling, product, device);
  }
  std::erase_if(tilings, [&](const Tiling& tiling) { return !fits(tiling, product, device); });
  return tilings;
}

/// The same with twice as many work-items along the depth, if that leaves each enough to do.
std::optional<Tiling> more_shared(Tiling tiling, const Product& product, const DeviceTraits& device) {
  constexpr int64_t kMostShares = 32;
  constexpr int64_t kLeastDepthOfAShare = 16;
  constexpr int64_t kMostSharedVectors = 4;
  tiling.shares *= 2;
  if (tiling.variant == Variant::Subgroups) tiling.group_tiles = std::max<int64_t>(tiling.group_tiles / 2, 1);
  const bool can_share = tiling.variant != Variant::Local && tiling.pixels * tiling.vectors <= kMostSharedVectors;
  if (!can_share || tiling.shares > kMostShares || !fits(tiling, product, device)) return std::nullopt;
  return product.depth() >= tiling.shares * std::max(kLeastDepthOfAShare, 4 * tiling.quads) ? std::optional(tiling)
                                                                                            : std::nullopt;
}

/// How many times the needed results the grid computes.
double waste_of(const Tiling& tiling, const Product& product) {
  const int64_t needed = product.lines() * product.window.across.output * round_up(product.columns(), 4);
  return static_cast<double>(tiling.items(product) * tiling.pixels * 4 * tiling.vectors) / static_cast<double>(needed);
}

/// The first tile that fills the device and wastes little. Failing that the last, with its depth shared out.
std::optional<Tiling> best_of(Variant variant, const Product& product, const DeviceTraits& device) {
  // A line of 7 pixels in a tile of 8, with a last block of columns that is half full, is about this.
  constexpr double kMostWaste = 1.4;
  const bool is_narrow = device.prefers_dot || product.arithmetic == backend::Arithmetic::Real;
  const std::vector<Tiling> tilings = tilings_of(variant, is_narrow, product, device);
  if (tilings.empty()) return std::nullopt;
  const bool is_forced = device.is_variant_forced;
  for (const Tiling& tiling : tilings) {
    const bool is_thrifty = is_forced || waste_of(tiling, product) <= kMostWaste;
    if (is_thrifty && tiling.items(product) >= device.occupancy) return tiling;
  }
  Tiling tiling = tilings.back();
  const bool is_direct = variant == Variant::Registers || variant == Variant::Images;
  if (!is_forced && !is_direct && (variant == Variant::Local || waste_of(tiling, product) > kMostWaste)) {
    return std::nullopt;
  }
  while (tiling.items(product) < device.occupancy) {
    const std::optional<Tiling> next = more_shared(tiling, product, device);
    if (!next) break;
    tiling = *next;
  }
  return tiling;
}

}  // namespace

std::string Tiling::name() const {
  return text(kVariantNames[static_cast<size_t>(variant)], " ", pixels, "x", 4 * vectors, "x", 4 * quads,
              group_columns > 1 ? text(" in ", group_tiles, "x", group_columns) : "",
              shares > 1 ? text(", ", shares, " shares") : "", dot ? ", dot" : "", halves ? ", halves" : "");
}

int64_t Tiling::blocks(const Product& product) const {
  return round_up(ceil_div(product.columns() / product.groups, 4 * vectors), group_columns);
}

int64_t Tiling::tiles_in_line(const Product& product) const {
  // A group that shares its weights must keep to one image.
  return round_up(product.tiles_in_line(pixels), variant == Variant::Local && product.batched ? group_tiles : 1);
}

int64_t Tiling::items(const Product& product) const {
  return product.groups * blocks(product) * round_up(product.lines() * tiles_in_line(product), group_tiles) * shares;
}

Tiling default_tiling(const Product& product, const DeviceTraits& device) {
  if (const std::optional<Tiling> tiling = best_of(device.variant, product, device)) return *tiling;
  return best_of(Variant::Registers, product, device).value_or(Tiling());
}

std::vector<Tiling> all_tilings(const Product& product, const DeviceTraits& device) {
  // Tiles that waste more, or that leave most of the device idle, never win.
  constexpr double kMostWaste = 2.5;
  constexpr int64_t kMostOversupply = 4;
  std::vector<Tiling> all{tilings_of(Variant::Registers, false, product, device).back()};
  const bool has_narrow = can_dot(product) || can_halve(product, device);
  for (const Variant variant : {Variant::Registers, Variant::Images, Variant::Subgroups, Variant::Local}) {
    for (const bool is_narrow : {false, true}) {
      if (is_narrow && !has_narrow) continue;
      for (const Tiling& tile : tilings_of(variant, is_narrow, product, device)) {
        if (tile.group_columns > 1 && waste_of(tile, product) > kMostWaste) continue;
        for (std::optional tiling = tile; tiling; tiling = more_shared(*tiling, product, device)) {
          if (tiling->name() != all.front().name()) all.push_back(*tiling);
          if (tiling->items(product) >= kMostOversupply * device.occupancy) break;
        }
      }
    }
  }
  return all;
}

}  // namespace ferrule::opencl
