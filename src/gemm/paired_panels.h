#pragma once

#include <optional>
#include <vector>

#include "gemm/panels.h"

namespace ferrule::gemm {

/// Panels of int8 in the layout Pairs, for an instruction that saturates the sum of each two products to 16 bits.
///
/// No input of 0 to 255 makes two weights saturate if their own sum fits int8. A trained layer's weights are mostly
/// small, so each window of 16 terms has an order in which all of a panel's columns have only such pairs, or nearly.
/// Where a pair is left that does not fit, its second weight *spills* into a further step of its own.
///
///     panel    | piece | piece | ...                    each run is pieces of two windows, after a first of one if odd
///     piece    | 32 indices | a step for each 4 terms, in that order | a step for each spill |
///     step     | 4 weights of column 0 | of column 1 | ...
///
/// An index counts within its window. The first of a step's four has kSpillBit set if the step spills. The first of
/// a piece has kInOrderBit set if its two windows are in their own order and spill nothing, as where a few outliers set
/// the scale of a whole layer.
class PairedPanels {
 public:
  /// None if there would be more than `most_steps` steps for each that the weights need. `panels` have that layout.
  static std::optional<PairedPanels> find(const Panels& panels, const Weights& weights, double most_steps);

  /// Of a panel, or of the end of the last.
  int64_t offset(int64_t first_slot) const { return offsets_[ceil_div(first_slot, width_)]; }
  /// `columns` is as Weights::read gives it.
  void pack(const Panels& panels, const int16_t* columns, const Panel& panel, std::byte* out) const;
  /// Nothing can be packed after this.
  void forget_orders() { orders_ = decltype(orders_)(); }

 private:
  using Order = std::array<uint8_t, kPairWindow>;

  int64_t width_ = 0;
  std::vector<int64_t> offsets_;
  /// For each window of each panel.
  std::vector<Order> orders_;
};

}  // namespace ferrule::gemm
