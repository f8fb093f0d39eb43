#pragma once

#include "ferrule/ops/elementwise.h"

// Recurrent cells, each run over a sequence in one direction. They hold only what must happen step by step: the input
// reaches them already multiplied by its weights and with its bias added, which is one MatMul for all the steps.
//
// Outputs: the hidden states [steps, batch, hidden], then the last one [batch, hidden]. A state whose initial value is
// quantised is rounded to that type after every step.
namespace ferrule {

/// The operands' positions. All but the first two are optional. An operand with a `gates` axis holds one run of `units`
/// elements for each gate, and `hidden` equals `units` unless an LSTM projects.
enum RecurrentInput : size_t {
  kGateInputs,        ///< [steps, batch, gates]
  kRecurrentWeights,  ///< [hidden, gates]
  kInitialHidden,     ///< [batch, hidden]; zeros by default.
  kSequenceLengths,   ///< [batch]. The steps past a length give zeros, and leave the state alone.
  kCandidateBias,     ///< Gru: [units]
  kInitialCell = 4,   ///< Lstm: [batch, units]; zeros by default.
  kPeepholes,         ///< Lstm: [3 * units], what the cell adds to the first three gates.
  kNormScale,         ///< Lstm: [gates]. If present, each gate is normalised over its units ahead of its activation.
  kNormBias,          ///< Lstm: [gates]
  kProjection,        ///< Lstm: [units, hidden]
  kProjectionBias,    ///< Lstm: [hidden]
};

inline constexpr Unary kSigmoid{UnaryKind::Sigmoid};
inline constexpr Unary kTanh{UnaryKind::Tanh};

/// h = activation(x + h R).
struct Rnn {
  bool reverse = false;
  Unary activation = kTanh;
  /// Bounds the magnitude of what goes into each gate's activation, here and in the other cells.
  float clip = kInfinity;
  FERRULE_OP(Rnn, reverse, activation, clip);
};

/// The gates are update z, reset r and candidate n, and h = (1 - z) * n + z * h.
struct Gru {
  bool reverse = false;
  /// Whether n = candidate(x + r * (h R + bias)), or candidate(x + (r * h) R + bias).
  bool reset_after_product = true;
  Unary gate = kSigmoid;
  Unary candidate = kTanh;
  float clip = kInfinity;
  FERRULE_OP(Gru, reverse, reset_after_product, gate, candidate, clip);
};

/// The gates are input i, output o, forget f and candidate n; c = f * c + i * n, and h = o * squash(c), projected if
/// there is a projection. A third output is the last cell state [batch, units].
///
/// Coupled sigmoid gates are faster without `coupled`: as 1 - sigmoid(x) = sigmoid(-x), one has the other's weights
/// negated.
struct Lstm {
  bool reverse = false;
  Unary gate = kSigmoid;
  Unary candidate = kTanh;
  Unary squash = kTanh;
  float clip = kInfinity;
  float cell_clip = kInfinity;
  float projection_clip = kInfinity;
  /// Whether f is 1 - i.
  bool coupled = false;
  FERRULE_OP(Lstm, reverse, gate, candidate, squash, clip, cell_clip, projection_clip, coupled);
};

}  // namespace ferrule
