#pragma once

#include <array>

#include "ferrule/ops/recurrent.h"
#include "ops/term.h"

// The LSTM of TFLite and Arm NN, which has a tensor for each gate.
namespace ferrule {

/// Integer LSTMs hold what goes into a gate's activation as 16-bit numbers in [-8, 8), and saturate it.
inline constexpr float kIntegerGateBound = 8;
/// The unit of a normalised gate in an integer LSTM.
inline constexpr float kNormalizedUnit = 1.0F / 1024;

enum Gate : size_t { kInputGate, kForgetGate, kCandidateGate, kOutputGate };
/// An operand for each gate. The input gate has none if it is one minus the forget gate, and the candidate has no
/// peephole.
using Gates = std::array<Term, 4>;

/// The matrices are [units, depth]. All but the first two members are optional.
struct LstmWeights {
  Gates recurrent;
  /// Floats.
  Gates biases;
  Gates peepholes;
  Gates norms;
  Term projection;
  Term projection_bias;

  /// What the input's product adds. Null if the gates are normalised, since their biases then come afterwards.
  Term input_bias() const;
};

/// Along axis 0, in the order that Lstm takes. Quantised matrices keep their integers, and get a scale for each row.
Term join_gates(const Gates& gates);
/// Returns the node's first output.
Term add_lstm(const Lstm& lstm, const LstmWeights& weights, Term gate_inputs, Term hidden, Term cell);

/// A clipping threshold, of which 0 means none.
inline float lstm_bound(float threshold) { return threshold > 0 ? threshold : kInfinity; }
/// An optional bias, as floats. One of integers counts units of `scale` times the scales of `weights`.
Term real_bias(Term bias, float scale, Term weights);

}  // namespace ferrule
