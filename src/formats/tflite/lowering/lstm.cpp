#include <algorithm>

#include "formats/tflite/lowering/sequence.h"
#include "ops/recurrent.h"

namespace ferrule::tflite {
namespace {

/// Integer LSTMs hold what goes into a gate's activation as 16-bit numbers in [-8, 8), and saturate it.
constexpr float kGateBound = 8;
ElementType integer_gate_type() { return {DataType::Int16, kGateBound / 32768, 0}; }
/// The unit of a normalised gate in an integer LSTM.
constexpr float kNormalizedUnit = 1.0F / 1024;
/// Of an integer LSTM's intermediate tensors, the one for the hidden state ahead of its projection.
constexpr size_t kHiddenIntermediate = 4;

/// The file has a tensor for each gate, in this order.
enum Gate : size_t { kInputGate, kForgetGate, kCandidateGate, kOutputGate };

/// Where one direction's operands start among the operator's inputs.
struct Operands {
  size_t weights;
  size_t states;
  size_t auxiliary_weights = 0;
  /// 0 where the operator has none.
  size_t norms = 0;

  size_t recurrent_weights() const { return weights + 4; }
  /// Three, since the candidate has none.
  size_t peepholes() const { return weights + 8; }
  size_t biases() const { return weights + 11; }
  size_t projection() const { return weights + 15; }
};
constexpr Operands kOneWay{.weights = 1, .states = 18, .norms = 20};
constexpr Operands kForward{.weights = 1, .states = 35, .auxiliary_weights = 40};
constexpr Operands kBackward{.weights = 18, .states = 37, .auxiliary_weights = 44};

/// Joins the gates' operands along axis 0. Quantised matrices keep their integers, and get a scale for each row.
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

/// One direction of an LSTM whose gates have tensors of their own.
class LstmCell {
 public:
  /// All the options tables start with the same three fields.
  LstmCell(Lowering& op, const Operands& operands, const FlatTable& options, bool asymmetric)
      : op_(op), at_(operands), options_(options), asymmetric_(asymmetric) {}

  Term operator()(const Sequence& sequence) const {
    require(op_.record.intermediates.size() <= kHiddenIntermediate + 1,
            "an integer LSTM with 8-bit gates is not supported");
    Values inputs(kProjectionBias + 1);
    inputs[kGateInputs] = gate_inputs(sequence);
    inputs[kRecurrentWeights] = by_gate([&](Gate gate) { return recurrent_weights(gate); }).transpose({1, 0});
    // Files give the states any shape that has the right number of elements.
    const Term forget_weights = op_.term(at_.recurrent_weights() + kForgetGate);
    inputs[kInitialHidden] = op_.term(at_.states).reshape({-1, forget_weights.dim(-1).number()});
    inputs[kInitialCell] = op_.term(at_.states + 1).reshape({-1, forget_weights.dim(0).number()});
    if (op_.has(at_.peepholes() + kForgetGate)) {
      const auto peephole = [&](Gate gate) {
        return cell_weights(op_, at_.peepholes() + std::min(gate, kCandidateGate));
      };
      inputs[kPeepholes] = by_gate(peephole, /*has_candidate=*/false);
    }
    if (normalizes()) {
      // Normalising keeps the sign that a coupled input gate gets from its weights, so its scale is not negated.
      const auto scale = [&](Gate gate) { return cell_weights(op_, at_.norms + gate); };
      inputs[kNormScale] = joined({scale(is_coupled() ? kForgetGate : kInputGate), scale(kOutputGate),
                                   scale(kForgetGate), scale(kCandidateGate)});
      inputs[kNormBias] = biases(kNormalizedUnit, at_.norms);
    }
    if (op_.has(at_.projection())) {
      const Term projection = cell_weights(op_, at_.projection());
      const float scale = is_integer() ? scale_of(op_.intermediate_type(kHiddenIntermediate)) : 1;
      inputs[kProjection] = projection.transpose({1, 0});
      inputs[kProjectionBias] = real_bias(op_, at_.projection() + 1, scale, projection);
    }

    const Term states(op_.graph, op_.graph.add(descriptor(sequence.reverse), std::move(inputs)));
    for (const size_t k : {0, 1}) {
      op_.update_variable(at_.states + k, states.sibling(1 + k).reshape(op_.term(at_.states + k).sizes()));
    }
    return states;
  }

 private:
  bool is_integer() const { return is_quantized(op_.input(0)->type); }
  /// Whether the input gate is one minus the forget gate.
  bool is_coupled() const { return !op_.has(at_.weights + kInputGate); }
  bool normalizes() const { return at_.norms && op_.has(at_.norms + kForgetGate); }

  Lstm descriptor(bool reverse) const {
    enum { kActivation, kCellClip, kProjectionClip };
    const auto bound = [&](int field) {
      return options_.get<float>(field) > 0 ? options_.get<float>(field) : kInfinity;
    };
    // The integer form has no other activation, whatever the options say.
    const Unary activation = is_integer() ? kTanh : cell_activation(activation_at(options_, kActivation));
    return {.reverse = reverse,
            .candidate = activation,
            .squash = activation,
            .clip = is_integer() ? kGateBound : kInfinity,
            .cell_clip = bound(kCellClip),
            .projection_clip = bound(kProjectionClip)};
  }

  /// The gates' operands, joined in the order that Lstm takes.
  Term by_gate(FunctionRef<Term(Gate)> operand, bool has_candidate = true) const {
    const Term forget = operand(kForgetGate);
    const Term input = is_coupled() ? forget.cast(DataType::Float32).unary(UnaryKind::Neg) : operand(kInputGate);
    std::vector<Term> gates{input, operand(kOutputGate), forget};
    if (has_candidate) gates.push_back(operand(kCandidateGate));
    return joined(std::move(gates));
  }

  /// They are added to products of numbers that have this scale with the weights from input `weights` on.
  Term biases(float scale, size_t weights) const {
    return by_gate([&](Gate gate) {
      const Term bias = real_bias(op_, at_.biases() + gate, scale, op_.term(weights + gate));
      require(bias != nullptr, "input ", at_.biases() + gate, " is missing");
      return bias;
    });
  }

  Term gate_inputs(const Sequence& sequence) const {
    const ElementType type = is_integer() && !normalizes() ? integer_gate_type() : DataType::Float32;
    const auto product = [&](Term x, size_t first, Value* bias) {
      const Term weights = by_gate([&](Gate gate) { return cell_weights(op_, first + gate); });
      return cell_product(x, weights, bias, asymmetric_, type).cast(DataType::Float32);
    };
    const Term bias = normalizes() ? Term() : biases(scale_of(sequence.x.type()), at_.weights);
    const Term sums = product(sequence.x, at_.weights, bias);
    return sequence.auxiliary ? sums + product(sequence.auxiliary, at_.auxiliary_weights, nullptr) : sums;
  }

  /// A vector is the diagonal of the matrix.
  Term recurrent_weights(Gate gate) const {
    const Term weights = cell_weights(op_, at_.recurrent_weights() + gate);
    if (weights.rank() != 1) return weights;
    const Term units = weights.size(0).range();
    const Term diagonal = weights.cast(DataType::Float32);
    return units.binary(BinaryKind::Equal, units.unsqueeze({1})).select(diagonal, diagonal.scalar(0));
  }

  Lowering& op_;
  Operands at_;
  FlatTable options_;
  bool asymmetric_;
};

/// The early form, with one matrix for all gates. Its last two outputs are the product's operand and its result.
void lower_basic_lstm(Lowering& op) {
  enum { kInput, kHidden, kWeights, kBias, kCell };
  using enum UnaryKind;
  const Term x = op.term(kInput);
  const Term weights = cell_weights(op, kWeights);
  const Term operand = x.concat(-1, {op.input(kHidden)});
  const Term sums = cell_product(operand, weights, real_bias(op, kBias, scale_of(x.type()), weights), false,
                                 is_quantized(x.type()) ? integer_gate_type() : DataType::Float32);
  const Term gates = sums.cast(DataType::Float32).unflatten(-1, {4, -1});
  const auto gate = [&](int64_t index) { return gates.slice(-2, index, index + 1).squeeze({-2}); };
  const Term cell = gate(0).unary(Sigmoid) * gate(1).unary(Tanh) + gate(2).unary(Sigmoid) * op.real_input(kCell);
  const Term hidden = gate(3).unary(Sigmoid) * cell.unary(Tanh);

  if (op.input_record(kHidden).is_variable) op.update_variable(kHidden, hidden);
  if (op.input_record(kCell).is_variable) op.update_variable(kCell, cell);
  op.set_output(hidden, 0);
  op.set_output(cell, 1);
  op.set_output_bits(operand, 2);
  op.set_output_bits(sums, 3);
}

void lower_lstm(Lowering& op) {
  enum { kIsBasic = 3, kAsymmetric };
  const FlatTable options = op.options(Options::Lstm);
  if (options.flag(kIsBasic)) return lower_basic_lstm(op);
  const LstmCell cell(op, kOneWay, options, options.flag(kAsymmetric));
  op.rank(0) == 3 ? run_forward(op, true, cell) : run_one_step(op, cell);
}

void lower_sequence_lstm(Lowering& op) {
  enum { kTimeMajor = 3, kAsymmetric };
  const FlatTable options = op.options(Options::UnidirectionalSequenceLstm);
  run_forward(op, options.flag(kTimeMajor), LstmCell(op, kOneWay, options, options.flag(kAsymmetric)));
}

void lower_bidirectional_lstm(Lowering& op) {
  enum { kMergeOutputs = 3, kTimeMajor, kAsymmetric };
  constexpr size_t kAuxiliaryInput = 39;
  const FlatTable options = op.options(Options::BidirectionalSequenceLstm);
  const BothWays layout{options.flag(kTimeMajor, true), options.flag(kMergeOutputs), kAuxiliaryInput,
                        op.has(kForward.auxiliary_weights + kForgetGate)};
  run_both_ways(op, layout, [&](const Sequence& sequence) {
    return LstmCell(op, sequence.reverse ? kBackward : kForward, options, options.flag(kAsymmetric))(sequence);
  });
}

constexpr std::string_view kNote = "quantised forms compute their gates in float; none with 8-bit gates";

constexpr OperatorRule kRules[] = {
    {"LSTM", lower_lstm, kNote},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", lower_sequence_lstm, kNote},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", lower_bidirectional_lstm, kNote},
};

}  // namespace

OperatorRules lstm_rules() { return kRules; }

}  // namespace ferrule::tflite
