#pragma once

#include <span>
#include <string_view>

#include "base/core_traits.h"
#include "gemm/operands.h"

namespace ferrule::gemm {

/// How B lies in memory.
///
/// Packing cuts B into panels of at most NR columns, each of which a microkernel reads as one stream. A panel holds KR
/// consecutive elements of each column in turn, because that is what one lane of a multiplying instruction takes. With
/// b[k][n] written as kn, and four columns:
///
///     Panels, KR 1          00 01 02 03 | 10 11 12 13 | 20 ...
///     Panels, KR 2          00 10 01 11 02 12 03 13 | 20 30 21 31 ...
///     PlanarPanels, KR 2    00 01 02 03 10 11 12 13 | 20 21 ...          for NEON, which widens by halves
///     Pairs                 see PairedPanels
///     Blocks                see BlockFormat
enum class Layout : uint8_t { Panels, PlanarPanels, Pairs, Blocks, RowMajor, ColumnMajor };

/// What a microkernel multiplies. All those of one format read the same packed weights.
struct Format {
  Number a;
  Number b;
  /// The most columns in a panel. Its width is a multiple of `lanes`.
  int nr;
  int lanes;
  int kr;
  Layout layout;

  bool operator==(const Format&) const = default;
};

inline constexpr int64_t kAnyM = INT64_MAX;

/// A row of microkernels.inc.
struct Microkernel {
  std::string_view isa;
  std::string_view name;
  Format format;
  /// The rows of its tile.
  int mr;
  /// The most rows that it takes. One with such a limit, or whose B is not in Panels, needs each to be a single run.
  int64_t max_m;
  /// Those that it suits.
  CoreKind cores;
  /// Multiply-adds, on a typical core. It guides the choice of microkernel and algorithm, and the sharing of work.
  int macs_per_cycle;
  const Routines* routines;
};

/// All that this build has, whether or not the processor can run them.
std::span<const Microkernel> microkernels();

}  // namespace ferrule::gemm
