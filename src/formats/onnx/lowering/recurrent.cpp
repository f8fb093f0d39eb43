#include "ferrule/ops/recurrent.h"

#include "formats/onnx/operators.h"

namespace ferrule::onnx {
namespace {

enum Input : size_t { kX, kW, kR, kB, kLengths, kInitialH, kInitialC, kP, kWScale, kWZeroPoint, kRScale, kRZeroPoint };

/// The activations of all directions. Each takes from the lists of alphas and betas only if it has that parameter.
std::vector<Unary> read_activations(Lowering& node) {
  std::vector<float> alphas = node.reals("activation_alpha");
  std::vector<float> betas = node.reals("activation_beta");
  const auto take = [](std::vector<float>& numbers, float fallback) {
    if (numbers.empty()) return fallback;
    const float first = numbers.front();
    numbers.erase(numbers.begin());
    return first;
  };
  const auto activation = [&](std::string_view name) -> Unary {
    if (name == "Sigmoid") return kSigmoid;
    if (name == "Tanh") return kTanh;
    if (name == "Relu") return kRelu;
    if (name == "Softplus") return {UnaryKind::Softplus};
    if (name == "LeakyRelu") return {UnaryKind::LeakyRelu, take(alphas, 0.01F)};
    if (name == "Elu") return {UnaryKind::Elu, take(alphas, 1)};
    if (name == "HardSigmoid") return {UnaryKind::HardSigmoid, take(alphas, 0.2F), take(betas, 0.5F)};
    if (name == "Softsign") return {UnaryKind::Softsign};
    if (name == "ThresholdedRelu") return {UnaryKind::ThresholdedRelu, take(alphas, 1)};
    if (name == "Affine") return {UnaryKind::Linear, take(alphas, 1), take(betas, 0)};
    if (name == "ScaledTanh") return {UnaryKind::ScaledTanh, take(alphas, 1), take(betas, 1)};
    refuse("the activation '", name, "' is not supported");
  };
  std::vector<Unary> activations;
  for (const std::string_view name : node.strings("activations")) activations.push_back(activation(name));
  return activations;
}

/// One direction of a node, whose operands have an axis for the directions.
struct Direction {
  Lowering& node;
  int64_t index;
  bool reverse;
  bool batch_major;
  float clip;
  std::span<const Unary> activations;

  Term own(Term operand) const { return operand.slice(0, index, index + 1).squeeze({0}); }
  Term optional(Input input) const { return node.has_input(input) ? own(node.input(input)) : Term(); }
  /// As the right operand of a product.
  Term matrix(Input input) const { return own(node.input(input)).transpose({1, 0}); }
  Term time_major(Term operand) const { return batch_major ? operand.move_axis(1, 0) : operand; }
  Term state(Input input) const { return node.has_input(input) ? own(time_major(node.input(input))) : Term(); }

  /// [2, gates]: the bias of the input's product, and that of the state's.
  Term biases() const { return optional(kB).reshape({2, -1}); }
  Term summed_biases() const {
    return node.has_input(kB) ? biases().reduce(ReduceKind::Sum, {0}).squeeze({0}) : Term();
  }

  Term run(Op cell, Term weights, Term recurrent_weights, Term bias, const Values& others = {}) const {
    const int64_t hidden = node.integer("hidden_size", recurrent_weights.dim(0).number());
    require(recurrent_weights.dim(0) == hidden, "hidden_size is ", hidden, ", but R is for ", recurrent_weights.dim(0));
    Values operands{recurrent_weights, state(kInitialH), node.optional_input(kLengths)};
    operands.insert(operands.end(), others.begin(), others.end());
    return time_major(node.input(kX)).matmul(weights, bias).then(std::move(cell), operands);
  }
};

/// `lower_direction` returns the first output of a cell.
Term lower_directions(Lowering& node, std::vector<Unary> defaults, Term (*lower_direction)(const Direction&)) {
  using Reversals = std::vector<bool>;
  const auto reversals = node.choice<Reversals>(
      "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  const auto count = std::ssize(reversals);
  require(!conflict(node.input(kW).dim(0), count), "W is for ", node.input(kW).dim(0), " directions, not ", count);
  const std::vector<Unary> listed = read_activations(node);
  require(listed.empty() || listed.size() >= count * defaults.size(), listed.size(), " activations are too few");
  const bool batch_major = node.flag("layout");
  const float clip = node.real("clip", kInfinity);
  node.ignore("output_sequence");

  std::vector<Term> cells;
  for (int64_t index = 0; index < count; ++index) {
    const std::span<const Unary> activations =
        listed.empty() ? std::span(std::as_const(defaults)) : std::span(listed).subspan(index * defaults.size());
    cells.push_back(lower_direction({node, index, reversals[index], batch_major, clip, activations}));
  }

  for (size_t k = 0; k < cells[0]->producer->outputs.size(); ++k) {
    if (!node.wants(k)) continue;
    // Joined side by side, which is how most models go on to use the directions, so that their transpose cancels ours.
    Term joined = cells[0].sibling(k);
    if (count == 2) joined = joined.concat(-1, {cells[1].sibling(k)});
    joined = joined.unflatten(-1, {count, -1});
    node.set_output(k, batch_major ? joined.move_axis(-3, 0) : joined.move_axis(-2, -3));
  }
  return {};
}

Term lower_rnn(Lowering& node) {
  return lower_directions(node, {kTanh}, [](const Direction& way) {
    return way.run(Rnn{way.reverse, way.activations[0], way.clip}, way.matrix(kW), way.matrix(kR), way.summed_biases());
  });
}

Term lower_gru(Lowering& node) {
  return lower_directions(node, {kSigmoid, kTanh}, [](const Direction& way) {
    const Gru cell{way.reverse, way.node.flag("linear_before_reset"), way.activations[0], way.activations[1], way.clip};
    const Term recurrent_weights = way.matrix(kR);
    if (!cell.reset_after_product || !way.node.has_input(kB)) {
      return way.run(cell, way.matrix(kW), recurrent_weights, way.summed_biases());
    }
    // The reset gate scales the last third of the state's bias, so that part cannot join the input's.
    const int64_t units = recurrent_weights.dim(0).number();
    const Term candidate = way.biases().slice(1, 2 * units, 3 * units);
    const Term bias = way.summed_biases().slice(0, 0, 2 * units).concat(0, {candidate.slice(0, 0, 1).squeeze({0})});
    return way.run(cell, way.matrix(kW), recurrent_weights, bias, {candidate.slice(0, 1, 2).squeeze({0})});
  });
}

/// Makes the forget gate the complement of the input gate, in an operand whose last axis holds `gates` gates.
Term with_coupled_gates(Term operand, int64_t gates) {
  if (!operand) return operand;
  const Term by_gate = operand.unflatten(-1, {gates, -1});
  const Term forget = by_gate.slice(-2, 0, 1).unary(UnaryKind::Neg);
  const auto rank = static_cast<int64_t>(by_gate.rank());
  return by_gate.slice(-2, 0, 2).concat(-2, {forget, by_gate.slice(-2, 3, gates)}).flatten(rank - 2, rank);
}

Term run_lstm(const Direction& way, Term weights, Term recurrent_weights) {
  Lstm cell{way.reverse, way.activations[0], way.activations[1], way.activations[2], way.clip};
  Term bias = way.summed_biases();
  Term peepholes = way.optional(kP);
  const bool symmetric = cell.gate == kSigmoid || (cell.gate.kind == UnaryKind::HardSigmoid && cell.gate.beta == 0.5F);
  cell.coupled = way.node.flag("input_forget") && !symmetric;
  if (way.node.flag("input_forget") && symmetric) {
    for (Term* operand : {&weights, &recurrent_weights, &bias}) *operand = with_coupled_gates(*operand, 4);
    peepholes = with_coupled_gates(peepholes, 3);
  }
  return way.run(cell, weights, recurrent_weights, bias, {way.state(kInitialC), peepholes});
}

Term lower_lstm(Lowering& node) {
  return lower_directions(node, {kSigmoid, kTanh, kTanh},
                          [](const Direction& way) { return run_lstm(way, way.matrix(kW), way.matrix(kR)); });
}

/// Its weights are already the right operands of products.
Term lower_quantized_lstm(Lowering& node) {
  return lower_directions(node, {kSigmoid, kTanh, kTanh}, [](const Direction& way) {
    const auto real = [&](Input input) { return way.own(way.node.input(input)).cast(DataType::Float32); };
    return run_lstm(way, (real(kW) - real(kWZeroPoint)) * real(kWScale),
                    (real(kR) - real(kRZeroPoint)) * real(kRScale));
  });
}

constexpr Operator kOperators[] = {
    {"GRU", lower_gru},
    {"LSTM", lower_lstm},
    {"RNN", lower_rnn},
    {"com.microsoft.DynamicQuantizeLSTM", lower_quantized_lstm, "computes in float32, with dequantised weights"},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kOperators; }

}  // namespace ferrule::onnx
