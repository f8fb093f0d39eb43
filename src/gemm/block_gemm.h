#pragma once

#include "base/cache.h"
#include "gemm/panels.h"

namespace ferrule::gemm {

/// A product of floats by a matrix of 4-bit or 8-bit weights that have a scale for each block, which is how language
/// models are stored. The weights stay that narrow. Packed as
///
///     | the bias of every panel | panel 0 | panel 1 | ...        BlockFormat draws a panel
class BlockGemm {
 public:
  /// Whether blocks of that many rows hold whole groups.
  static bool takes(int64_t block_rows, int64_t k) { return block_rows % kGroup == 0 || block_rows >= k; }

  /// `dispatch` has the layout Blocks, and `weights` has blocks that this takes.
  BlockGemm(const Dispatch& dispatch, int64_t n, const Weights& weights);

  int64_t packed_bytes() const { return offset_of_panel(panels.count()); }
  void pack(const Weights& weights, std::byte* packed) const;
  /// The real weights of one column, which is how an embedding that is tied to this matrix reads its rows.
  void read_column(const std::byte* packed, int64_t column, float* out) const;

  /// From one packed row of A to the next.
  int64_t a_row_bytes() const { return skewed_stride(a_run_bytes()); }
  void pack_a(Source from, int64_t rows, std::byte* to) const;
  /// `a` is packed. `addend`, which may be null, and `c` start at the first column of `some` of the panels.
  void multiply(const std::byte* packed, Range some, const std::byte* a, int64_t m, Source addend,
                const OutputStage& output_stage, Target c) const;
  Range columns_of(Range some) const { return {some.begin * width(), std::min(some.end * width(), panels.shape.n)}; }

  const Dispatch& dispatch;
  const Panels panels;

 private:
  int64_t width() const { return panels.format.nr; }
  int64_t a_run_bytes() const { return groups_ * (panels.format.a == Number::Float ? kGroup * 4 : kRoundedGroupBytes); }
  int64_t header_bytes() const { return width() * (size_of(format_.scales) + (format_.has_zero_points ? 1 : 0)); }
  int64_t group_bytes() const { return width() * kGroup * format_.bits / 8; }
  /// From the start of a panel.
  int64_t offset_of_block(int64_t block) const {
    return block * (header_bytes() + format_.groups_in_block * group_bytes());
  }
  int64_t offset_of_panel(int64_t panel) const { return panels.slots() * 4 + panel * panel_bytes_; }
  void pack_column(const Blocks& blocks, int64_t column, const uint8_t* codes, std::byte* panel) const;

  int64_t groups_;
  BlockFormat format_;
  int64_t blocks_;
  int64_t panel_bytes_;
};

}  // namespace ferrule::gemm
