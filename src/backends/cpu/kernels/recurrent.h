#pragma once

#include "backends/cpu/kernels/kernels.h"

// All of a recurrent cell's step but its products. As in kernels.h, there is only plain data here.
namespace ferrule::cpu {

/// The two usual functions are computed in registers. Any other is a call of `kernel`.
struct Activation {
  enum class Kind : uint8_t { Sigmoid, Tanh, Other } kind;
  MapKernel kernel;
  const MapConstants* constants;
};

/// Keeps a state to whole steps of `scale`, from `lowest` to `highest` of them. A scale of 0 leaves it as it is.
struct Rounding {
  float scale = 0;
  float lowest = 0;
  float highest = 0;
};

/// The fields mean what those of Rnn, Gru and Lstm do. Absent operands are null.
struct Cell {
  int64_t units;
  Activation gate;
  Activation candidate;
  Activation squash;
  float clip;
  float cell_clip;
  bool reset_after_product;
  Rounding hidden_rounding;
  Rounding cell_rounding;
  const float* peepholes;
  const float* norm_scale;
  const float* norm_bias;
  float norm_epsilon;
  decltype(RowKernels::normalize_rows) normalize;
};

/// One sequence at one step. `hidden`, `cell` and `operand` have room for whole vectors.
struct CellRow {
  const float* inputs;
  /// The product of the hidden state and its weights. It may be overwritten.
  float* sums;
  float* hidden;
  float* cell;
  /// What the step's second product takes, if it has one.
  float* operand;
  /// Gets a copy of the new hidden state.
  float* out;
};

/// Some columns of one state of a LinearAttention, which are independent of the others. Each row of a Source is a
/// token's.
struct MatrixMemory {
  int64_t tokens;
  int64_t rows;
  /// At most kMemoryColumns.
  int64_t columns;
  /// The first of `group` heads, and the bytes from each to the next.
  Source queries;
  Target results;
  int64_t group;
  int64_t query_head_stride;
  int64_t result_head_stride;
  Source keys;
  Source values;
  /// These two may be null. The step is from one row's decay to the next, in floats.
  Source decays;
  int64_t decay_step;
  Source rates;
  Source past;
  Target present;
  /// Has room for `rows` of kMemoryColumns floats.
  float* scratch;
};

/// With 128 rows, they take half of a first-level cache.
inline constexpr int64_t kMemoryColumns = 32;

struct CellKernels {
  void (*rnn)(const Cell&, const CellRow&);
  void (*gru)(const Cell&, const CellRow&);
  void (*lstm)(const Cell&, const CellRow&);
  /// The operand is the hidden state times the reset gate.
  void (*gru_reset)(const Cell&, const CellRow&);
  /// The operand is what `lstm` would make the hidden state.
  void (*lstm_to_project)(const Cell&, const CellRow&);
  /// Makes the first `count` sums the hidden state.
  void (*keep_sums)(const Cell&, const CellRow&, int64_t count);
  void (*remember)(const MatrixMemory&);
};

}  // namespace ferrule::cpu
