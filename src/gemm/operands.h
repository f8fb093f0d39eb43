#pragma once

#include "simd/operands.h"

// What a microkernel is given. As in simd/operands.h, there is only plain data here.
namespace ferrule::gemm {

using simd::kPlainFloats;
using simd::Number;
using simd::OutputStage;
using simd::Source;
using simd::Target;

struct Loop {
  int64_t count = 1;
  int64_t stride = 0;
};

/// The matrix A, of M rows. They lie along the lines of an NHWC image, and two loops gather each from runs of bytes. So
/// a convolution's windows are the rows, and the copy that im2col would make is never made.
///
///     . . . . . . .      A 3 x 3 window is three runs, each of three pixels' channels, so `inner` is
///     . a a a . . .      {3, the bytes of a line}. The next row starts `row_stride` further on, and after
///     . b b b . . .      `rows_per_line` rows, `line_stride` on from the start of the line.
///     . c c c . . .      A plain matrix has one run, and needs only the first three fields.
struct ImplicitIm2col {
  const std::byte* data;
  int64_t row_stride;
  int64_t run;
  Loop inner{};
  Loop outer{};
  int64_t rows_per_line = INT64_MAX;
  int64_t line_stride = 0;
  /// Where in its line the first row is. `data` is the start of that line.
  int64_t first_row = 0;
};

/// A B that is row-major is summed this many rows at a time, or a number that divides it.
inline constexpr int kSummedRows = 64;

/// In the layout Pairs: how many terms are put in order together, and two bits of an index: see PairedPanels.
inline constexpr int kPairWindow = 16;
inline constexpr int kSpillBit = 4;
inline constexpr int kInOrderBit = 5;

/// With weights in blocks, K is taken in groups of this many terms.
inline constexpr int kGroup = 32;
/// A group of activations that are rounded to int8, with their scale and their sum.
inline constexpr int kRoundedGroupBytes = kGroup + 8;

/// How a panel of the layout Blocks is stored. A weight is `(code - zero_point) * scale`, and its code is unsigned.
///
///     panel   | block | block | ...                              one stream
///     block   | NR scales | NR zero points, if any | group | group | ...
///     group   | word of column 0 | word of column 1 | ... | the next word of column 0 | ...
///     word    | k0 | k1 | k2 | k3 |                              4 bytes, which fill a lane
///             | k0 k4 | k1 k5 | k2 k6 | k3 k7 |                  or 8 nibbles, of which a mask takes the first four
struct BlockFormat {
  int bits;
  int64_t groups_in_block;
  Number scales;
  /// If not, every block has `zero_point`.
  bool has_zero_points;
  uint8_t zero_point;
};

/// C = output_stage(A B + bias + addend), for one panel of B. K is the length of A's rows.
struct Operands {
  ImplicitIm2col a;
  int64_t m;
  int64_t n;
  /// As wide as `n` rounded up to whole vectors, as are the arrays with an element for each column.
  const std::byte* b;
  /// For a B that is not packed: from one of its rows or columns to the next.
  int64_t b_stride;
  /// If not null, the weights that follow the panel are fetched into the cache meanwhile, as far as this. Prefetching
  /// memory that was never touched is slow.
  const std::byte* b_end;
  /// Where those weights start, if not straight after the panel.
  const std::byte* next_b;
  /// Floats or float64 as C has them, or int32. May be null.
  const void* bias;
  /// If not null: the int32 bias plus kUnitFloatBits, for results that are bytes, and sums that are all small.
  const void* small_bias;
  /// For floats only, and as C is. May be null, or `c` itself.
  Source addend;
  const float* multipliers;
  /// For Int32 results, or null: int32 zero points of A's rows, which are subtracted times `column_sums`.
  Source a_zero_points;
  const int32_t* column_sums;
  OutputStage output_stage;
  Target c;
  /// Whether C and the addend are unlikely to be in the core's cache.
  bool c_is_cold;
  /// For the layout Blocks.
  const BlockFormat* blocks;
};

/// What a microkernel's file defines for each of its rows in microkernels.inc.
struct Routines {
  void (*multiply)(const Operands&);
  /// For a format of 16-bit floats, or of blocks: makes its A from floats.
  void (*narrow)(Source from, Target to, int64_t rows, int64_t columns) = nullptr;
  /// Longer sums would lose too much, and are taken in pieces.
  int64_t max_k = INT64_MAX;
};

}  // namespace ferrule::gemm
