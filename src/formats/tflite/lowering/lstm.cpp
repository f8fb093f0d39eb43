#include <algorithm>

#include "formats/lstm.h"
#include "formats/tflite/lowering/sequence.h"

namespace ferrule::tflite {
namespace {

ElementType integer_gate_type() { return {DataType::Int16, kIntegerGateBound / 32768, 0}; }
/// Of an integer LSTM's intermediate tensors, the one for the hidden state ahead of its projection.
constexpr size_t kHiddenIntermediate = 4;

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

/// One direction of an LSTM whose gates have tensors of their own.
class LstmCell {
 public:
  /// All the options tables start with the same three fields.
  LstmCell(Lowering& op, const Operands& operands, const FlatTable& options, bool asymmetric)
      : op_(op), at_(operands), options_(options), asymmetric_(asymmetric) {}

  Term operator()(const Sequence& sequence) const {
    require(!is_integer() || op_.record.intermediates.size() <= kHiddenIntermediate + 1,
            "an integer LSTM with 8-bit gates is not supported");
    const LstmWeights weights = read_weights();
    // Files give the states any shape that has the right number of elements.
    const Term forget_weights = op_.term(at_.recurrent_weights() + kForgetGate);
    const Term hidden = op_.term(at_.states).reshape({-1, forget_weights.dim(-1).number()});
    const Term cell = op_.term(at_.states + 1).reshape({-1, forget_weights.dim(0).number()});
    const Term states = add_lstm(descriptor(sequence.reverse), weights, gate_inputs(sequence, weights), hidden, cell);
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
    // The integer form has no other activation, whatever the options say.
    const Unary activation = is_integer() ? kTanh : cell_activation(activation_at(options_, kActivation));
    return {.reverse = reverse,
            .candidate = activation,
            .squash = activation,
            .clip = is_integer() ? kIntegerGateBound : kInfinity,
            .cell_clip = lstm_bound(options_.get<float>(kCellClip)),
            .projection_clip = lstm_bound(options_.get<float>(kProjectionClip))};
  }

  Gates by_gate(FunctionRef<Term(Gate)> operand) const {
    return {is_coupled() ? Term() : operand(kInputGate), operand(kForgetGate), operand(kCandidateGate),
            operand(kOutputGate)};
  }
  Gates weights_from(size_t first) const {
    return by_gate([&](Gate gate) { return cell_weights(op_, first + gate); });
  }

  /// They are added to products of numbers that have this scale with the weights from input `weights` on.
  Gates biases(float scale, size_t weights) const {
    return by_gate([&](Gate gate) {
      const Term bias = real_bias(op_, at_.biases() + gate, scale, op_.term(weights + gate));
      require(bias != nullptr, "input ", at_.biases() + gate, " is missing");
      return bias;
    });
  }

  LstmWeights read_weights() const {
    LstmWeights weights{.recurrent = by_gate([&](Gate gate) { return recurrent_weights(gate); })};
    if (op_.has(at_.peepholes() + kForgetGate)) {
      weights.peepholes = by_gate([&](Gate gate) {
        return gate == kCandidateGate ? Term() : cell_weights(op_, at_.peepholes() + std::min(gate, kCandidateGate));
      });
    }
    if (normalizes()) weights.norms = weights_from(at_.norms);
    weights.biases =
        normalizes() ? biases(kNormalizedUnit, at_.norms) : biases(scale_of(op_.input(0)->type), at_.weights);
    if (op_.has(at_.projection())) {
      weights.projection = cell_weights(op_, at_.projection());
      const float scale = is_integer() ? scale_of(op_.intermediate_type(kHiddenIntermediate)) : 1;
      weights.projection_bias = real_bias(op_, at_.projection() + 1, scale, weights.projection);
    }
    return weights;
  }

  Term gate_inputs(const Sequence& sequence, const LstmWeights& weights) const {
    const ElementType type = is_integer() && !normalizes() ? integer_gate_type() : DataType::Float32;
    const auto product = [&](Term x, size_t first, Value* bias) {
      return cell_product(x, join_gates(weights_from(first)), bias, asymmetric_, type).cast(DataType::Float32);
    };
    const Term sums = product(sequence.x, at_.weights, weights.input_bias());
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
  if (op.rank(0) == 3) {
    run_forward(op, true, cell);
  } else {
    run_one_step(op, cell);
  }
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
