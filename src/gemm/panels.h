#pragma once

#include "base/function_ref.h"
#include "gemm/library.h"
#include "gemm/weights.h"

// Packing: copying B into the order in which a microkernel reads it, which Layout draws. A microkernel then reads one
// stream with no gaps, whatever strides the weights had, and never meets an edge.
namespace ferrule::gemm {

using work::bytes_of;
using work::floats_at;

/// B as `groups` matrices side by side, each of `n` columns. K is `taps` runs, as A's rows are.
struct Shape {
  int64_t groups;
  int64_t n;
  int64_t taps;
  int64_t run;
};

struct Panel {
  int64_t group;
  /// They count through all the groups.
  Range columns;
  /// With the padding, and the sum of that over the panels before.
  int64_t width;
  int64_t first_slot;
};

/// How B is cut into panels for one format.
class Panels {
 public:
  Panels(const Dispatch& dispatch, const Shape& shape);

  int64_t count() const { return shape.groups * per_group_; }
  Panel operator[](int64_t index) const;
  const simd::MoveKernels& moves() const { return moves_; }
  int64_t widest() const { return width_; }
  /// The columns of all the panels, with their padding.
  int64_t slots() const { return slots_; }
  /// Each run is padded with zeros to a multiple of KR.
  int64_t padded_run() const { return padded_run_; }
  int64_t padded_k() const { return shape.taps * padded_run(); }

  /// The most temporary memory that packing a panel takes: its weights as they are read, padded and rearranged.
  int64_t packing_bytes() const { return 3 * (widest() * (padded_k() + kMostPadding) * 4 + kAlignment); }

  /// Calls `pack(panel, scratch)` for each, on as many of the weights' threads as repay it.
  void for_each(const Weights& weights, int64_t scratch_bytes, FunctionRef<void(const Panel&, std::byte*)> pack) const;
  void pack_floats(const FloatMatrix& matrix, const Panel& panel, float* out) const;
  void pack_floats(const Weights& weights, const Panel& panel, float* out) const;
  /// As floats of 16 bits, which must hold them exactly.
  void pack_narrow_floats(const Weights& weights, const Panel& panel, Number number, std::byte* out) const;
  /// `columns` is as Weights::read gives it, or holds the bits of 16-bit floats.
  void pack_shorts(const Weights& weights, const int16_t* columns, const Panel& panel, std::byte* out) const;

  const Format format;
  const Shape shape;

 private:
  /// Weights of 4 bits are padded to whole runs of nibbles.
  static constexpr int64_t kMostPadding = simd::kNibbleRun / 2;

  void pack_taps(const Weights& weights, const FloatMatrix& matrix, int64_t taps, const Panel& panel, float* out) const;

  const simd::MoveKernels& moves_;
  // Kept, because a division takes as long as a small product.
  int64_t slots_;
  int64_t padded_run_;
  int64_t width_;
  int64_t per_group_;
};

}  // namespace ferrule::gemm
