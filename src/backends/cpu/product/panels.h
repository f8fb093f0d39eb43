#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/product/filters.h"

namespace ferrule::cpu {

/// The weights of a product: `groups` matrices, each with `taps * run` rows.
struct ProductShape {
  int64_t groups;
  int64_t columns;
  int64_t taps;
  int64_t run;
};

/// A few vectors of columns, stored row after row so that a dot kernel reads them as one stream.
struct Panel {
  int64_t group;
  /// They count through all the groups.
  Range columns;
  /// With the padding, and the sum of that over the panels before.
  int64_t width;
  int64_t first_slot;
};

/// How weights are cut into panels for one dot kernel.
class Panels {
 public:
  Panels(const Kernels& kernels, const DotFormat& format, const ProductShape& shape);

  int64_t count() const { return shape.groups * per_group_; }
  Panel operator[](int64_t index) const;
  int64_t widest() const { return width_; }
  /// The columns of all the panels, with their padding.
  int64_t slots() const { return slots_; }
  /// Each run is padded with zeros to whole groups of the format.
  int64_t padded_run() const { return padded_run_; }
  int64_t depth() const { return shape.taps * padded_run(); }

  /// The most temporary memory that packing a panel takes: its weights as they are read, padded and rearranged.
  int64_t packing_bytes() const { return 3 * (widest() * (depth() + kMostDepthPadding) * 4 + kAlignment); }

  /// Calls `pack(panel, scratch)` for each, on as many of the filters' threads as repay it.
  void for_each(const Filters& filters, int64_t scratch_bytes, FunctionRef<void(const Panel&, std::byte*)> pack) const;
  void pack_floats(const Filters& filters, const Panel& panel, float* out) const;
  /// `rows` is as Filters::read gives it, or holds the bits of halves.
  void pack_shorts(const Filters& filters, const int16_t* rows, const Panel& panel, std::byte* out) const;

  const DotFormat format;
  const ProductShape shape;

 private:
  /// Weights of 4 bits are padded to whole runs of nibbles.
  static constexpr int64_t kMostDepthPadding = kNibbleRun / 2;

  /// For float weights whose taps lie innermost, as in ONNX. False for any others.
  bool transpose_by_taps(const Filters& filters, const Panel& panel, float* out) const;

  const MoveKernels& move_;
  int64_t lanes_;
  // Kept, because a division takes as long as a small product.
  int64_t slots_;
  int64_t padded_run_;
  int64_t width_;
  int64_t per_group_;
};

/// Floats with any strides in bytes, as the right side of a product.
struct FloatMatrix {
  const std::byte* data;
  int64_t depth;
  int64_t depth_stride;
  int64_t column_stride;
};

void pack_float_panel(const MoveKernels& move, const FloatMatrix& matrix, const Panel& panel, float* out);

}  // namespace ferrule::cpu
