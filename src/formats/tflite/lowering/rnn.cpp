#include "ferrule/ops/recurrent.h"
#include "formats/tflite/lowering/sequence.h"

// The plain recurrent cell, and the SVDF filter.
namespace ferrule::tflite {
namespace {

struct RnnCell {
  Lowering& op;
  Activation activation;
  bool asymmetric;

  Term operator()(const Sequence& sequence) const {
    enum { kWeights = 1, kRecurrent, kBias, kState, kForwardAuxiliary = 10, kBackwardAuxiliary };
    const size_t offset = sequence.reverse ? kState : 0;
    require(sequence.x.type() == DataType::Float32, "the input must be float32, not ", sequence.x.type());
    Term sums =
        cell_product(sequence.x, cell_weights(op, offset + kWeights), op.optional_input(offset + kBias), asymmetric);
    if (sequence.auxiliary) {
      const Term weights = cell_weights(op, sequence.reverse ? kBackwardAuxiliary : kForwardAuxiliary);
      sums = sums + cell_product(sequence.auxiliary, weights, nullptr, asymmetric);
    }
    const Term states = sums.then(Rnn{sequence.reverse, cell_activation(activation)},
                                  {cell_weights(op, offset + kRecurrent).transpose({1, 0}), op.input(offset + kState)});
    op.update_variable(offset + kState, states.sibling(1));
    return states;
  }
};

void lower_rnn(Lowering& op) {
  enum { kActivation, kAsymmetric };
  const FlatTable options = op.options(Options::Rnn);
  run_one_step(op, RnnCell{op, activation_at(options, kActivation), options.flag(kAsymmetric)});
}

void lower_sequence_rnn(Lowering& op) {
  enum { kTimeMajor, kActivation, kAsymmetric };
  const FlatTable options = op.options(Options::SequenceRnn);
  run_forward(op, options.flag(kTimeMajor),
              RnnCell{op, activation_at(options, kActivation), options.flag(kAsymmetric)});
}

void lower_bidirectional_rnn(Lowering& op) {
  enum { kTimeMajor, kActivation, kMergeOutputs, kAsymmetric };
  enum { kAuxiliaryInput = 9, kAuxiliaryWeights };
  const FlatTable options = op.options(Options::BidirectionalSequenceRnn);
  run_both_ways(op, {options.flag(kTimeMajor), options.flag(kMergeOutputs), kAuxiliaryInput, op.has(kAuxiliaryWeights)},
                RnnCell{op, activation_at(options, kActivation), options.flag(kAsymmetric)});
}

/// Each filter remembers its latest features and weighs them over time. A unit is the sum of `rank` filters.
void lower_svdf(Lowering& op) {
  enum { kRank, kActivation, kAsymmetric };
  enum { kInput, kFeatureWeights, kTimeWeights, kBias, kState };
  const FlatTable options = op.options(Options::Svdf);
  const Term time_weights = cell_weights(op, kTimeWeights);
  const Term state = op.term(kState);
  require(op.rank(kInput) == 2 && state.rank() == 2 && time_weights.rank() == 2,
          "the input, the state and the time weights must be matrices");
  const int64_t filters = time_weights.dim(0).number();
  const int64_t length = time_weights.dim(1).number();
  const int64_t rank = options.integer(kRank);
  require(rank > 0 && filters % rank == 0, "a rank of ", rank, " does not divide ", filters, " filters");

  const Term features = cell_product(op.term(kInput), cell_weights(op, kFeatureWeights), nullptr,
                                     options.flag(kAsymmetric), state.type());
  const Term memory = state.unflatten(1, {filters, length}).slice(2, 1, length).concat(2, {features.unsqueeze({2})});
  op.update_variable(kState, memory.flatten(1, 3));

  const Term terms = memory.cast(DataType::Float32) * time_weights.cast(DataType::Float32);
  Term y = terms.reshape({-1, filters / rank, rank * length}).reduce(ReduceKind::Sum, {2}).squeeze({2});
  if (const Term bias = real_bias(op, kBias, scale_of(state.type()), time_weights)) y = y + bias;
  // The integer form leaves the activation to the range of its output.
  op.set_output(
      activate(op.graph, y, is_quantized(op.output_type()) ? Activation::None : activation_at(options, kActivation)));
}

constexpr std::string_view kHybridNote = "with quantised weights, the state stays float";

constexpr OperatorRule kRules[] = {
    {"RNN", lower_rnn, kHybridNote},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", lower_sequence_rnn, kHybridNote},
    {"BIDIRECTIONAL_SEQUENCE_RNN", lower_bidirectional_rnn, kHybridNote},
    {"SVDF", lower_svdf},
};

}  // namespace

OperatorRules rnn_rules() { return kRules; }

}  // namespace ferrule::tflite
