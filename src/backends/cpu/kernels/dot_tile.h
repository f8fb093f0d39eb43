#pragma once

#include "backends/cpu/kernels/simd.h"

// What the float and the integer products share. A tile of a few rows by a few vectors of columns stays in registers
// while the whole depth is summed: each step loads the panel's next vectors once, and multiplies them by one element
// (or one group) of each row.
//
// An `Arithmetic` has a class template `Tile`. Its `step` takes `kStepBytes` of each row and `kWeightVectors` of the
// panel for each vector of columns, and its `long_step`, if there is one, takes `long_step_bytes`.
namespace ferrule::cpu::FERRULE_ISA {

constexpr int kPanelVectors = kRegisters == 32 ? 4 : 2;

/// The sums take three quarters of the registers. Beyond 8 rows, the rows' addresses would not fit in theirs.
constexpr int tile_rows(int vectors) {
#if defined(__aarch64__)
  // Each row also takes a vector register.
  if (vectors == 3) return 6;
#endif
  return static_cast<int>(least(8, kRegisters * 3 / 4 / vectors));
}

#if defined(__aarch64__)
/// NEON multiplies by a lane, so one load of each row serves four steps. Calls `multiply(sum, row, lane, weights)`.
template <class Vector, int Rows, int Vectors, class Multiply>
FERRULE_INLINE void four_steps(Vector (&sums)[Rows][Vectors], const std::byte* const (&rows)[Rows], int64_t at,
                               const std::byte*& panel, Multiply multiply) {
  // Weights are loaded one turn ahead, for the cores that run in order.
  auto weights = load<Vector>(panel);
  Vector x[Rows];
  FERRULE_UNROLL
  for (int r = 0; r < Rows; ++r) x[r] = load<Vector>(rows[r] + at);
  FERRULE_UNROLL
  for (int turn = 0; turn < 4 * Vectors; ++turn) {
    panel += kVectorBytes;
    const Vector next = turn + 1 < 4 * Vectors ? load<Vector>(panel) : weights;
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r) multiply(sums[r][turn % Vectors], x[r], turn / Vectors, weights);
    weights = next;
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
constexpr int kPrefetchStreams = static_cast<int>(least(3, 1 + kPanelStep<Arithmetic, Vectors> / 192));

/// How far the tiles of a Dot have come.
struct Cursor {
  int64_t row;
  const std::byte* line;
  int64_t row_in_line;
  Prefetcher prefetcher;
};

template <int Rows>
FERRULE_INLINE void take_rows(const Patches& patches, Cursor& cursor, const std::byte* (&rows)[Rows]) {
  const std::byte* line = cursor.line;
  int64_t position = cursor.row_in_line;
  const int64_t stride = patches.row_stride;
  if (position + Rows < patches.rows_per_line) {
    rows[0] = line + position * stride;
    FERRULE_UNROLL
    for (int r = 1; r < Rows; ++r) rows[r] = rows[r - 1] + stride;
    cursor.row_in_line = position + Rows;
    return;
  }
  FERRULE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    rows[r] = line + position * stride;
    if (++position < patches.rows_per_line) continue;
    position = 0;
    line += patches.line_stride;
  }
  cursor.line = line;
  cursor.row_in_line = position;
}

/// They arrive while the tile is summed.
template <int Rows, int Vectors>
FERRULE_INLINE void prefetch_results(const Dot& dot, int64_t first_row) {
  const auto prefetch = [&](const std::byte* first, int64_t stride, int lines) __attribute__((always_inline)) {
    FERRULE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      FERRULE_UNROLL
      for (int line = 0; line < lines; ++line) __builtin_prefetch(first + (first_row + r) * stride + line * 64);
    }
  };
  constexpr int kLines = (Vectors * kVectorBytes + 63) / 64;
  if (dot.finish.number != Number::Float) return prefetch(dot.out.data, dot.out.stride, 1);
  prefetch(dot.out.data, dot.out.stride, kLines);
  if (dot.addend.data && dot.addend.data != dot.out.data) prefetch(dot.addend.data, dot.addend.stride, kLines);
}

/// Runs tiles until `end_row`.
template <class Arithmetic, int Rows, int Vectors>
void run_tiles(const Dot& dot, Cursor& cursor, int64_t end_row) {
  const Patches& patches = dot.patches;
  for (; cursor.row < end_row; cursor.row += Rows) {
    const std::byte* rows[Rows];
    take_rows(patches, cursor, rows);
    typename Arithmetic::template Tile<Rows, Vectors> tile(dot.bias);

    if (dot.out_is_cold) prefetch_results<Rows, Vectors>(dot, cursor.row);

    const std::byte* weights = dot.panel;
    Prefetcher prefetcher = cursor.prefetcher;
    int64_t outer = 0;
    do {
      int64_t inner = 0;
      do {
        int64_t at = outer * patches.outer.stride + inner * patches.inner.stride;
        const int64_t end = at + patches.run;
        if constexpr (Arithmetic::long_step_bytes(Vectors) > 0) {
          constexpr int kLongStep = Arithmetic::long_step_bytes(Vectors);
          for (const int64_t odd_end = at + (patches.run & (kLongStep - 1)); at != odd_end;
               at += Arithmetic::kStepBytes)
            tile.step(rows, at, weights);
          for (; at != end; at += kLongStep) {
            tile.long_step(rows, at, weights);
            prefetcher.advance<kPrefetchStreams<Arithmetic, Vectors>>();
          }
        } else {
          do {
            tile.step(rows, at, weights);
            prefetcher.advance<kPrefetchStreams<Arithmetic, Vectors>>();
          } while ((at += Arithmetic::kStepBytes) != end);
        }
      } while (++inner < patches.inner.count);
    } while (++outer < patches.outer.count);
    cursor.prefetcher.next = prefetcher.next;
    tile.finish(dot, cursor.row);
  }
}

/// One row uses each weight once, so it waits for memory, or else for its few sums. Taking the panel as several streams
/// at once, each with sums of its own, helps with both.
template <class Arithmetic, int Vectors, int WeightBytes = Arithmetic::kWeightVectors* kVectorBytes>
void run_one_row(const Dot& dot) {
  using Tile = typename Arithmetic::template Tile<1, Vectors>;
  constexpr int kStreams = 4;
  constexpr int64_t kStep = Arithmetic::kStepBytes;
  const int64_t steps = dot.patches.run / kStep / kStreams;
  const int64_t stream_bytes = steps * Vectors * WeightBytes;
  Tile tiles[kStreams] = {Tile(dot.bias), Tile(nullptr), Tile(nullptr), Tile(nullptr)};
  const std::byte* const row[] = {dot.patches.data + dot.patches.first_row * dot.patches.row_stride};
  const std::byte* weights[kStreams];
  FERRULE_UNROLL
  for (int s = 0; s < kStreams; ++s) weights[s] = dot.panel + s * stream_bytes;
  for (int64_t at = 0; at < steps * kStep; at += kStep) {
    FERRULE_UNROLL
    for (int s = 0; s < kStreams; ++s) tiles[s].step(row, at + s * steps * kStep, weights[s]);
  }
  for (int64_t at = kStreams * steps * kStep; at < dot.patches.run; at += kStep)
    tiles[0].step(row, at, weights[kStreams - 1]);
  FERRULE_UNROLL
  for (int s = 1; s < kStreams; ++s) tiles[0].add(tiles[s]);
  tiles[0].finish(dot, 0);
}

template <class Arithmetic, int Vectors, int Rows = tile_rows(Vectors)>
FERRULE_INLINE void run_one_tile(const Dot& dot, Cursor& cursor, int64_t rows) {
  if (rows == Rows) return run_tiles<Arithmetic, Rows, Vectors>(dot, cursor, cursor.row + Rows);
  if constexpr (Rows > 1) run_one_tile<Arithmetic, Vectors, Rows - 1>(dot, cursor, rows);
}

template <class Arithmetic, int Vectors = kPanelVectors>
void run_dot(const Dot& dot) {
  if constexpr (Vectors > 1) {
    if (dot.columns <= (Vectors - 1) * kLanes) return run_dot<Arithmetic, Vectors - 1>(dot);
  }
  constexpr int kRows = tile_rows(Vectors);
  const Patches& patches = dot.patches;
  if (dot.rows == 1 && patches.inner.count == 1 && patches.outer.count == 1)
    return run_one_row<Arithmetic, Vectors>(dot);
  const int64_t whole_tiles = dot.rows / kRows;
  const int64_t rest = dot.rows % kRows;

  const int64_t steps = patches.run * patches.inner.count * patches.outer.count / kRowStep<Arithmetic, Vectors>;
  const int64_t panel_bytes = Arithmetic::kWeightVectors * Vectors * kVectorBytes / Arithmetic::kStepBytes *
                              patches.run * patches.inner.count * patches.outer.count;
  const std::byte* next = dot.next_weights ? dot.next_weights : dot.panel + panel_bytes;
  Cursor cursor{0, patches.data, patches.first_row, {dot.panel, 0, 0}};
  if (dot.weights_end && dot.weights_end > next && steps > 0) {
    const int64_t stream_bytes = least(panel_bytes, dot.weights_end - next) / kPrefetchStreams<Arithmetic, Vectors>;
    const float step = static_cast<float>(stream_bytes) / static_cast<float>(steps * (whole_tiles + (rest > 0)));
    cursor.prefetcher = {next, least(static_cast<int64_t>(step + 0.9F), 64), stream_bytes};
  }

  // A short tile waits on its own sums, so a few rows left over share two tiles with the last whole one.
  const bool shares = whole_tiles > 0 && rest > 0 && rest < kRows - 1;
  if (whole_tiles > shares) run_tiles<Arithmetic, kRows, Vectors>(dot, cursor, (whole_tiles - shares) * kRows);
  if (shares) run_one_tile<Arithmetic, Vectors>(dot, cursor, (kRows + rest) / 2);
  if (rest > 0) run_one_tile<Arithmetic, Vectors>(dot, cursor, dot.rows - cursor.row);
}

}  // namespace ferrule::cpu::FERRULE_ISA
