#pragma once

#include "operators/product.h"

namespace ferrule::opencl {

/// One way to compile kernels/product.cl, which explains the sizes.
struct Tiling {
  Variant variant = Variant::Registers;
  /// 1, 4 or 8, by 1 or 2.
  int64_t pixels = 1;
  int64_t vectors = 1;
  /// The size of a group. Both are 1 where the kernel takes any.
  int64_t group_columns = 1;
  int64_t group_tiles = 1;
  int64_t quads = 1;
  int64_t shares = 1;
  bool dot = false;
  bool halves = false;

  /// Such as "local 8x8x8 in 16x16": pixels, columns and depth, and then the group.
  std::string name() const;
  /// The grid's size along the columns, for each group of a convolution.
  int64_t blocks(const Product& product) const;
  int64_t tiles_in_line(const Product& product) const;
  int64_t items(const Product& product) const;
};

/// What a product runs with until it is tuned.
Tiling default_tiling(const Product& product, const DeviceTraits& device);
/// What tuning tries. The first needs nothing beyond OpenCL 1.2.
std::vector<Tiling> all_tilings(const Product& product, const DeviceTraits& device);

}  // namespace ferrule::opencl
