#pragma once

#include "gemm/microkernels/vectors.h"

// The loops that the microkernels share. A tile of MR rows by NR columns of C stays in registers, as accumulators, for
// the whole of K. Each step loads the panel's next vectors once, and multiplies them by one element of each row of A,
// or by one group of KR elements. See Goto and van de Geijn, "Anatomy of high-performance matrix multiplication"
// (2008).
//
//                     | b0 | b1 |   <- one step's vectors of B
//     a0 (broadcast)  | c00| c01|
//     a1              | c10| c11|      c[r][v] += a[r] * b[v]
//     ...
//
// An `Arithmetic` has a class template `Tile`. Its `step` takes `kStepBytes` of each row and `kWeightVectors` of the
// panel for each vector of columns, and its `long_step`, if there is one, takes `long_step_bytes`. Or its
// `long_steps` takes all those of a run.
namespace ferrule::gemm::FERRULE_ISA {

#if defined(__aarch64__)
/// What one load of a row gives NEON to multiply by.
using RowLanes = Int32s;
#elif defined(__ARM_NEON)
using RowLanes = int32x2_t;
#endif

constexpr int kPanelVectors = kRegisters == 32 ? 4 : 2;

/// The columns of a vector of accumulators.
template <class Arithmetic>
constexpr int kColumns = Arithmetic::kStepBytes == 2 ? 2 * kLanes : kLanes;

/// The accumulators take three quarters of the registers. Beyond 8 rows, the rows' addresses would not fit in theirs.
template <class Arithmetic>
constexpr int tile_rows(int vectors) {
  if constexpr (requires { Arithmetic::kMostAccumulators; }) {
    if (vectors == kPanelVectors) return Arithmetic::kMostAccumulators / vectors;
  }
#if defined(__aarch64__)
  // Each row also takes a vector register.
  if (vectors == 3) return 6;
#elif defined(__ARM_NEON)
  return 6;
#endif
  return static_cast<int>(least(8, kRegisters * 3 / 4 / vectors));
}

/// For an arithmetic whose panel holds whole vectors.
struct WholeWeights {
  static constexpr int kLoadedBytes = kVectorBytes;
  FERRULE_INLINE static Int32s load_weights(const std::byte* panel, int index, bool /*are_in_pairs*/ = false) {
    return load<Int32s>(panel + index * kVectorBytes);
  }
};

#if defined(__aarch64__)
/// NEON multiplies by a lane, so one load of `Bytes` of each row serves several steps.
template <class Arithmetic, int Bytes, class Vector, int Rows, int Vectors>
FERRULE_INLINE void steps_by_lanes(Vector (&accumulators)[Rows][Vectors], const std::byte* const (&rows)[Rows],
                                   int64_t at, const std::byte*& panel) {
  constexpr int kTurns = Bytes / Arithmetic::kStepBytes * Vectors;
  if constexpr (Rows == 1) {
    // Each vector of weights is used once, so one turn ahead would be too late.
    const Int32s x = load_low<Bytes>(rows[0] + at);
    constexpr int kAtOnce = least(kTurns, 4 * Vectors);
    FERRULE_UNROLL
    for (int first = 0; first < kTurns; first += kAtOnce) {
      Int32s weights[kAtOnce];
      FERRULE_UNROLL
      for (int k = 0; k < kAtOnce; ++k) weights[k] = Arithmetic::load_weights(panel, first + k, kAtOnce % 2 == 0);
      FERRULE_UNROLL
      for (Int32s& each : weights) settle(each);
      FERRULE_UNROLL
      for (int k = 0; k < kAtOnce; ++k)
        Arithmetic::multiply_lane(accumulators[0][k % Vectors], x, (first + k) / Vectors, weights[k]);
    }
    panel += kTurns * Arithmetic::kLoadedBytes;
    return;
  }
  // Weights are loaded one turn ahead, for the cores that run in order.
  Int32s weights = Arithmetic::load_weights(panel, 0);
  Int32s x[Rows];
  FERRULE_UNROLL
  for (int r = 0; r < Rows; ++r) x[r] = load_low<Bytes>(rows[r] + at);
  FERRULE_UNROLL
  for (int turn = 0; turn < kTurns; ++turn) {
    panel += Arithmetic::kLoadedBytes;
    const Int32s next = turn + 1 < kTurns ? Arithmetic::load_weights(panel, 0) : weights;
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r)
      Arithmetic::multiply_lane(accumulators[r][turn % Vectors], x[r], turn / Vectors, weights);
    weights = next;
  }
}
#elif defined(__ARM_NEON)
/// The same with 16 registers: a tile takes 12, its rows 3, in halves, and the weights the last.
template <class Arithmetic, int Bytes, class Vector, int Rows, int Vectors>
FERRULE_INLINE void steps_by_lanes(Vector (&accumulators)[Rows][Vectors], const std::byte* const (&rows)[Rows],
                                   int64_t at, const std::byte*& panel) {
  int32x2_t x[Rows];
  FERRULE_UNROLL
  for (int r = 0; r < Rows; ++r)
    x[r] = Bytes == 8 ? load<int32x2_t>(rows[r] + at) : vdup_n_s32(load<int32_t>(rows[r] + at));
  FERRULE_UNROLL
  for (int turn = 0; turn < Bytes / Arithmetic::kStepBytes * Vectors; ++turn, panel += Arithmetic::kLoadedBytes) {
    const Int32s weights = Arithmetic::load_weights(panel, 0);
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r)
      Arithmetic::multiply_lane(accumulators[r][turn % Vectors], x[r], turn / Vectors, weights);
  }
}
#endif

/// Fetches the next panel while this one is used, spread evenly over the steps so that it never stalls them. The panel
/// is taken as a few streams at once, since a core has more requests under way for those than for one.
struct Prefetcher {
  const std::byte* next;
  int64_t step;
  int64_t stream_bytes;

  template <int Streams>
  FERRULE_INLINE void advance() {
    FERRULE_UNROLL
    for (int s = 0; s < Streams; ++s) __builtin_prefetch(next + s * stream_bytes, 0, 2);
    next += step;
  }
};

/// The bytes of a row, and of the panel, between two prefetches.
template <class Arithmetic, int Vectors>
constexpr int kRowStep = Arithmetic::long_step_bytes(Vectors) > 0 ? Arithmetic::long_step_bytes(Vectors)
                                                                  : Arithmetic::kStepBytes;
template <class Arithmetic, int Vectors>
constexpr int kPanelStep =
    kRowStep<Arithmetic, Vectors> / Arithmetic::kStepBytes* Arithmetic::kWeightVectors* Vectors* kVectorBytes;
/// Enough for three tiles to fetch a whole panel.
template <class Arithmetic, int Vectors>
constexpr int kPrefetchStreams = requires {
  Arithmetic::kHasOnePrefetch;
}
? 1 : static_cast<int>(least(3, 1 + kPanelStep<Arithmetic, Vectors> / 192));

template <class Arithmetic>
FERRULE_INLINE const void* start_of_sums(const Operands& operands) {
  if constexpr (requires { Arithmetic::first_sums(operands); }) return Arithmetic::first_sums(operands);
#if defined(__ARM_NEON)
  if (operands.small_bias) return operands.small_bias;
#endif
  return operands.bias;
}

/// How far the tiles of a call have come.
struct Cursor {
  int64_t row;
  const std::byte* line;
  int64_t row_in_line;
  Prefetcher prefetcher;
};

template <int Rows>
FERRULE_INLINE void take_rows(const ImplicitIm2col& a, Cursor& cursor, const std::byte* (&rows)[Rows]) {
  const std::byte* line = cursor.line;
  int64_t position = cursor.row_in_line;
  const int64_t stride = a.row_stride;
  if (position + Rows < a.rows_per_line) {
    rows[0] = line + position * stride;
    FERRULE_UNROLL
    for (int r = 1; r < Rows; ++r) rows[r] = rows[r - 1] + stride;
    cursor.row_in_line = position + Rows;
    return;
  }
  FERRULE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    rows[r] = line + position * stride;
    if (++position < a.rows_per_line) continue;
    position = 0;
    line += a.line_stride;
  }
  cursor.line = line;
  cursor.row_in_line = position;
}

/// They arrive while the tile accumulates.
template <int Rows, int Vectors>
FERRULE_INLINE void prefetch_results(const Operands& operands, int64_t first_row) {
  const auto prefetch = [&](const std::byte* first, int64_t stride, int lines) FERRULE_INLINED {
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      FERRULE_UNROLL
      for (int line = 0; line < lines; ++line) __builtin_prefetch(first + (first_row + r) * stride + line * 64);
    }
  };
  constexpr int kLines = (Vectors * kVectorBytes + 63) / 64;
  if (operands.output_stage.number != Number::Float) return prefetch(operands.c.data, operands.c.stride, 1);
  prefetch(operands.c.data, operands.c.stride, kLines);
  if (operands.addend.data && operands.addend.data != operands.c.data)
    prefetch(operands.addend.data, operands.addend.stride, kLines);
}

/// Runs tiles until `end_row`.
template <class Arithmetic, int Rows, int Vectors>
void run_tiles(const Operands& operands, Cursor& cursor, int64_t end_row) {
  const ImplicitIm2col& a = operands.a;
  for (; cursor.row < end_row; cursor.row += Rows) {
    const std::byte* rows[Rows];
    take_rows(a, cursor, rows);
    typename Arithmetic::template Tile<Rows, Vectors> tile(start_of_sums<Arithmetic>(operands));

    if (operands.c_is_cold) prefetch_results<Rows, Vectors>(operands, cursor.row);

    const std::byte* weights = operands.b;
    Prefetcher prefetcher = cursor.prefetcher;
    int64_t outer = 0;
    do {
      int64_t inner = 0;
      do {
        int64_t at = outer * a.outer.stride + inner * a.inner.stride;
        const int64_t end = at + a.run;
        if constexpr (Arithmetic::long_step_bytes(Vectors) > 0) {
          constexpr int kLongStep = Arithmetic::long_step_bytes(Vectors);
          for (const int64_t odd_end = at + (a.run & (kLongStep - 1)); at != odd_end; at += Arithmetic::kStepBytes)
            tile.step(rows, at, weights);
          if constexpr (requires { tile.long_steps(rows, at, end, weights, prefetcher); }) {
            if (at != end) tile.long_steps(rows, at, end, weights, prefetcher);
          } else {
            for (; at != end; at += kLongStep) {
              tile.long_step(rows, at, weights);
              prefetcher.advance<kPrefetchStreams<Arithmetic, Vectors>>();
            }
          }
        } else {
          do {
            tile.step(rows, at, weights);
            prefetcher.advance<kPrefetchStreams<Arithmetic, Vectors>>();
          } while ((at += Arithmetic::kStepBytes) != end);
        }
      } while (++inner < a.inner.count);
    } while (++outer < a.outer.count);
    cursor.prefetcher.next = prefetcher.next;
    tile.write(operands, cursor.row);
  }
}

template <class Arithmetic, class Tile>
FERRULE_INLINE void run_one_stream(const Operands& operands) {
  Tile tile(start_of_sums<Arithmetic>(operands));
  const std::byte* const row[] = {operands.a.data + operands.a.first_row * operands.a.row_stride};
  const std::byte* weights = operands.b;
  int64_t at = 0;
  for (const int64_t end = operands.a.run & -kVectorBytes; at != end; at += kVectorBytes) {
    __builtin_prefetch(weights + kPrefetchDistance, 0, 2);
    if constexpr (requires { &Tile::long_step; }) {
      tile.long_step(row, at, weights);
    } else {
      FERRULE_UNROLL
      for (int k = 0; k < kVectorBytes; k += Arithmetic::kStepBytes) {
        const std::byte* next = weights;
        tile.step(row, at + k, next);
        asm volatile("" : "+r"(weights));
        weights += Arithmetic::kWeightVectors * kPanelVectors * kVectorBytes;
      }
    }
  }
  for (; at < operands.a.run; at += Arithmetic::kStepBytes) tile.step(row, at, weights);
  tile.write(operands, 0);
}

/// A GEMV, with one row, uses each weight once, so it waits for memory, or else for its few accumulators. Taking the
/// panel as several streams at once, each with accumulators of its own, helps with both.
template <class Arithmetic, int Vectors = kPanelVectors, int WeightBytes = Arithmetic::kWeightVectors* kVectorBytes>
void run_gemv(const Operands& operands) {
  if constexpr (Vectors > 1) {
    if (operands.n <= (Vectors - 1) * kColumns<Arithmetic>)
      return run_gemv<Arithmetic, Vectors - 1, WeightBytes>(operands);
  }
  using Tile = typename Arithmetic::template Tile<1, Vectors>;
#if defined(__aarch64__)
  // Its accumulators are enough, and its long steps save more than streams would.
  if constexpr (Vectors == kPanelVectors && (WeightBytes > kVectorBytes || requires { &Tile::long_step; }))
    return run_one_stream<Arithmetic, Tile>(operands);
#endif
  constexpr int kStreams = 4;
  constexpr int64_t kStep = Arithmetic::kStepBytes;
  const int64_t steps = operands.a.run / kStep / kStreams;
  const int64_t stream_bytes = steps * Vectors * WeightBytes;
  Tile tiles[kStreams] = {Tile(start_of_sums<Arithmetic>(operands)), Tile(nullptr), Tile(nullptr), Tile(nullptr)};
  const std::byte* const row[] = {operands.a.data + operands.a.first_row * operands.a.row_stride};
  const std::byte* weights[kStreams];
  FERRULE_UNROLL
  for (int s = 0; s < kStreams; ++s) weights[s] = operands.b + s * stream_bytes;
  for (int64_t at = 0; at < steps * kStep; at += kStep) {
    FERRULE_UNROLL
    for (int s = 0; s < kStreams; ++s) tiles[s].step(row, at + s * steps * kStep, weights[s]);
  }
  for (int64_t at = kStreams * steps * kStep; at < operands.a.run; at += kStep)
    tiles[0].step(row, at, weights[kStreams - 1]);
  FERRULE_UNROLL
  for (int s = 1; s < kStreams; ++s) tiles[0].add(tiles[s]);
  tiles[0].write(operands, 0);
}

template <class Arithmetic, int Vectors, int Rows = tile_rows<Arithmetic>(Vectors)>
FERRULE_INLINE void run_one_tile(const Operands& operands, Cursor& cursor, int64_t rows) {
  if (rows == Rows) return run_tiles<Arithmetic, Rows, Vectors>(operands, cursor, cursor.row + Rows);
  if constexpr (Rows > 1) run_one_tile<Arithmetic, Vectors, Rows - 1>(operands, cursor, rows);
}

template <class Arithmetic, int Vectors = kPanelVectors>
void run_gemm(const Operands& operands) {
  if constexpr (Vectors > 1) {
    if (operands.n <= (Vectors - 1) * kColumns<Arithmetic>) return run_gemm<Arithmetic, Vectors - 1>(operands);
  }
  constexpr int kRows = tile_rows<Arithmetic>(Vectors);
  const ImplicitIm2col& a = operands.a;
  const int64_t whole_tiles = operands.m / kRows;
  const int64_t rest = operands.m % kRows;

  const int64_t steps = a.run * a.inner.count * a.outer.count / kRowStep<Arithmetic, Vectors>;
  const int64_t panel_bytes = Arithmetic::kWeightVectors * Vectors * kVectorBytes / Arithmetic::kStepBytes * a.run *
                              a.inner.count * a.outer.count;
  const std::byte* next = operands.next_b ? operands.next_b : operands.b + panel_bytes;
  Cursor cursor{0, a.data, a.first_row, {operands.b, 0, 0}};
  if (operands.b_end && operands.b_end > next && steps > 0) {
    const int64_t stream_bytes = least(panel_bytes, operands.b_end - next) / kPrefetchStreams<Arithmetic, Vectors>;
    const float step = static_cast<float>(stream_bytes) / static_cast<float>(steps * (whole_tiles + (rest > 0)));
    cursor.prefetcher = {next, least(static_cast<int64_t>(step + 0.9F), 64), stream_bytes};
  }

  // A short tile waits on its own accumulators, so a few rows left over share two tiles with the last whole one.
  const bool shares = whole_tiles > 0 && rest > 0 && rest < kRows - 1;
  if (whole_tiles > shares) run_tiles<Arithmetic, kRows, Vectors>(operands, cursor, (whole_tiles - shares) * kRows);
  if (shares) run_one_tile<Arithmetic, Vectors>(operands, cursor, (kRows + rest) / 2);
  if (rest > 0) run_one_tile<Arithmetic, Vectors>(operands, cursor, operands.m - cursor.row);
}

}  // namespace ferrule::gemm::FERRULE_ISA
