#include "formats/lstm.h"

#include <algorithm>

#include "base/fail.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

Term joined(std::vector<Term> gates) {
  const DataType stored = gates[0].type().data_type();
  const bool keeps_integers = std::ranges::all_of(gates, [&](Term gate) {
    const Quantization* own = gate.type().quantization();
    return own && gate.rank() == 2 && gate.type().data_type() == stored &&
           (own->per_tensor() || (own->axis == 0 && own->block_size == 0));
  });
  const auto concat = [&] { return gates[0].concat(0, Values(gates.begin() + 1, gates.end())); };
  if (!keeps_integers) {
    for (Term& gate : gates) gate = gate.cast(DataType::Float32);
    return concat();
  }
  Quantization by_row;
  for (Term& gate : gates) {
    const Quantization& own = *gate.type().quantization();
    for (int64_t row = 0; row < gate.dim(0).number(); ++row) {
      by_row.scales.push_back(own.scales[own.per_tensor() ? 0 : row]);
      by_row.zero_points.push_back(own.zero_points[own.per_tensor() ? 0 : row]);
    }
    gate = gate.then(Reinterpret{stored});
  }
  return concat().then(Reinterpret{{stored, std::move(by_row)}});
}

}  // namespace

Term LstmWeights::input_bias() const { return norms[kForgetGate] ? Term() : join_gates(biases); }

Term join_gates(const Gates& gates) {
  const auto [input, forget, candidate, output] = gates;
  std::vector<Term> ordered{input ? input : forget.cast(DataType::Float32).unary(UnaryKind::Neg), output, forget};
  if (candidate) ordered.push_back(candidate);
  return joined(std::move(ordered));
}

Term add_lstm(const Lstm& lstm, const LstmWeights& weights, Term gate_inputs, Term hidden, Term cell) {
  Values inputs(kProjectionBias + 1);
  inputs[kGateInputs] = gate_inputs;
  inputs[kRecurrentWeights] = join_gates(weights.recurrent).transpose({1, 0});
  inputs[kInitialHidden] = hidden;
  inputs[kInitialCell] = cell;
  if (weights.peepholes[kForgetGate]) inputs[kPeepholes] = join_gates(weights.peepholes);
  if (Gates norms = weights.norms; norms[kForgetGate]) {
    // Normalising keeps the sign that a coupled input gate gets from its weights, so its scale is not negated.
    if (!norms[kInputGate]) norms[kInputGate] = norms[kForgetGate];
    inputs[kNormScale] = join_gates(norms);
    inputs[kNormBias] = join_gates(weights.biases);
  }
  if (weights.projection) {
    inputs[kProjection] = weights.projection.transpose({1, 0});
    inputs[kProjectionBias] = weights.projection_bias;
  }
  return {hidden.graph(), hidden.graph().add(lstm, std::move(inputs))};
}

Term real_bias(Term bias, float scale, Term weights) {
  if (!bias || is_real(bias.type())) return bias;
  require(is_quantized(weights.type()), "a bias is integers, but its weights are not");
  const std::vector<float>& scales = weights.type().quantization()->scales;
  Reals units(scales.begin(), scales.end());
  for (double& unit : units) unit *= scale;
  const Tensor factors = tensor_of_reals(DataType::Float32, {std::ssize(units)}, units);
  return bias.cast(DataType::Float32) * Term(bias.graph(), bias.graph().constant(factors));
}

}  // namespace ferrule
