#include "ferrule/ops/recurrent.h"

#include <cmath>
#include <numeric>

#include "base/budget.h"
#include "base/function_ref.h"
#include "ops/operands.h"

namespace ferrule {
namespace {

/// Keeps a gate whose units are all equal from being divided by zero.
constexpr double kNormEpsilon = 1e-8;

ElementType state_type(const Inference& in, RecurrentInput initial) {
  return uniform_or_float(in.input(in.has(initial) ? initial : kGateInputs).type);
}

/// Checks the operands that all cells have, adds the two outputs that all have, and returns the number of units.
Dim infer_sequence(Inference& in, int64_t gate_count, bool projects = false) {
  const Dims& x = real_input(in, kGateInputs, "the gates' inputs", 3).shape;
  const Dim hidden = real_input(in, kRecurrentWeights, "the recurrent weights", 2).shape[0];
  const Dim units = projects ? real_input(in, kProjection, "the projection", 2).shape[0] : hidden;
  check_shape(in, kGateInputs, "the gates' inputs", {x[0], x[1], units * gate_count});
  check_shape(in, kRecurrentWeights, "the recurrent weights", {hidden, units * gate_count});
  check_shape(in, kInitialHidden, "the initial hidden state", {x[1], hidden});
  check_shape(in, kSequenceLengths, "the sequence lengths", {x[1]});
  in.output(state_type(in, kInitialHidden), {x[0], x[1], hidden});
  in.output(state_type(in, kInitialHidden), {x[1], hidden});
  return units;
}

/// `count` zeros if the input is absent.
Reals reals_or_zeros(const Evaluation& io, RecurrentInput index, int64_t count) {
  return io.has(index) ? reals(io.input(index)) : Reals(count);
}

/// One row of values for each sequence of the batch.
class CarriedState {
 public:
  CarriedState(const Evaluation& io, RecurrentInput initial, const Tensor& last)
      : type_(io.has(initial) ? uniform_or_float(io.input(initial).type()) : DataType::Float32),
        last_(last),
        values_(reals_or_zeros(io, initial, last.size())) {}

  std::span<double> row(int64_t sequence) {
    const int64_t width = last_.shape()[1];
    return std::span(values_).subspan(sequence * width, width);
  }
  void round_to_type(int64_t sequence) {
    if (!is_quantized(type_)) return;
    const float scale = scale_of(type_);
    const int32_t zero_point = zero_point_of(type_);
    const IntegerRange range = range_of(type_.data_type());
    for (double& value : row(sequence)) {
      value = static_cast<double>(quantize(value, scale, zero_point, range) - zero_point) * scale;
    }
  }
  void store_last() const { store(last_, values_); }

 private:
  ElementType type_;
  Tensor last_;
  Reals values_;
};

/// Adds `row` times some columns of `matrix`, from column `first` on, to `sums`.
void add_product(std::span<const double> row, const Reals& matrix, size_t first, std::span<double> sums) {
  for (size_t k = 0; k < row.size(); ++k) {
    const size_t start = k * (matrix.size() / row.size()) + first;
    for (size_t j = 0; j < sums.size(); ++j) sums[j] += row[k] * matrix[start + j];
  }
}

double clipped(double value, float bound) { return Unary{UnaryKind::Clamp, -bound, bound}.apply(value); }

void activate(const Unary& activation, float clip, std::span<double> values) {
  for (double& value : values) value = activation.apply(clipped(value, clip));
}

void normalize(std::span<double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  for (double& value : values) value -= mean;
  const double variance = std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count;
  for (double& value : values) value /= std::sqrt(variance + kNormEpsilon);
}

/// Takes one step of one sequence: updates `hidden` from `gates`, which it may overwrite.
using Step = FunctionRef<void(int64_t sequence, std::span<double> gates, std::span<double> hidden)>;

void run_sequences(const Evaluation& io, bool reverse, Step step) {
  const int64_t steps = io.output().shape()[0];
  const int64_t batch = io.output().shape()[1];
  const int64_t width = io.output().shape()[2];
  const int64_t gates = io.input(kGateInputs).shape()[2];
  spend_folding(static_cast<double>(io.input(kGateInputs).size()) * static_cast<double>(width));
  const Ints lengths = io.has(kSequenceLengths) ? integers(io.input(kSequenceLengths)) : Ints(batch, steps);
  Reals inputs = reals(io.input(kGateInputs));
  Reals outputs(io.output().size());
  CarriedState hidden(io, kInitialHidden, io.output(1));
  for (int64_t sequence = 0; sequence < batch; ++sequence) {
    const int64_t length = lengths[sequence];
    require(length >= 0 && length <= steps, "a sequence length of ", length, " does not fit ", steps, " steps");
    for (int64_t count = 0; count < length; ++count) {
      const int64_t row = (reverse ? length - 1 - count : count) * batch + sequence;
      step(sequence, std::span(inputs).subspan(row * gates, gates), hidden.row(sequence));
      hidden.round_to_type(sequence);
      io.may_stop_after(gates * width);
      std::copy_n(hidden.row(sequence).begin(), width, outputs.begin() + row * width);
    }
  }
  store(io.output(), outputs);
  hidden.store_last();
}

}  // namespace

void Rnn::infer(Inference& in) const { infer_sequence(in, 1); }

void Rnn::evaluate(const Evaluation& io) const {
  const Reals weights = reals(io.input(kRecurrentWeights));
  run_sequences(io, reverse, [&](int64_t /*sequence*/, std::span<double> gates, std::span<double> hidden) {
    add_product(hidden, weights, 0, gates);
    activate(activation, clip, gates);
    std::copy(gates.begin(), gates.end(), hidden.begin());
  });
}

void Gru::infer(Inference& in) const {
  check_shape(in, kCandidateBias, "the candidate's bias", {infer_sequence(in, 3)});
}

void Gru::evaluate(const Evaluation& io) const {
  const Reals weights = reals(io.input(kRecurrentWeights));
  const int64_t units = io.output().shape()[2];
  const Reals bias = reals_or_zeros(io, kCandidateBias, units);
  run_sequences(io, reverse, [&](int64_t /*sequence*/, std::span<double> gates, std::span<double> hidden) {
    add_product(hidden, weights, 0, gates.first(2 * units));
    activate(gate, clip, gates.first(2 * units));
    const std::span<double> update = gates.first(units);
    const std::span<double> reset = gates.subspan(units, units);
    const std::span<double> fresh = gates.last(units);

    Reals operand(hidden.begin(), hidden.end());
    for (int64_t j = 0; j < units; ++j) operand[j] *= reset_after_product ? 1 : reset[j];
    Reals recalled = bias;
    add_product(operand, weights, 2 * units, recalled);
    for (int64_t j = 0; j < units; ++j) fresh[j] += recalled[j] * (reset_after_product ? reset[j] : 1);
    activate(candidate, clip, fresh);
    for (int64_t j = 0; j < units; ++j) hidden[j] = (1 - update[j]) * fresh[j] + update[j] * hidden[j];
  });
}

void Lstm::infer(Inference& in) const {
  const Dim units = infer_sequence(in, 4, in.has(kProjection));
  const Dim batch = in.input(kGateInputs).shape[1];
  const Dim hidden = in.input(kRecurrentWeights).shape[0];
  check_shape(in, kInitialCell, "the initial cell state", {batch, units});
  check_shape(in, kPeepholes, "the peepholes", {units * 3});
  check_shape(in, kNormScale, "the normalisation's scale", {units * 4});
  check_shape(in, kNormBias, "the normalisation's bias", {units * 4});
  check_shape(in, kProjection, "the projection", {units, hidden});
  check_shape(in, kProjectionBias, "the projection's bias", {hidden});
  require(in.has(kNormScale) || !in.has(kNormBias), "the normalisation has a bias but no scale");
  require(in.has(kProjection) || !in.has(kProjectionBias), "the projection has a bias but no weights");
  in.output(state_type(in, kInitialCell), {batch, units});
}

void Lstm::evaluate(const Evaluation& io) const {
  const int64_t units = io.output(2).shape()[1];
  const Reals weights = reals(io.input(kRecurrentWeights));
  const Reals peepholes = reals_or_zeros(io, kPeepholes, 0);
  const Reals norm_scale = reals_or_zeros(io, kNormScale, 0);
  const Reals norm_bias = reals_or_zeros(io, kNormBias, 4 * units);
  const Reals projection = reals_or_zeros(io, kProjection, 0);
  const Reals projection_bias = reals_or_zeros(io, kProjectionBias, io.output().shape()[2]);
  CarriedState cells(io, kInitialCell, io.output(2));

  run_sequences(io, reverse, [&](int64_t sequence, std::span<double> gates, std::span<double> hidden) {
    const std::span<double> cell = cells.row(sequence);
    const auto finish_gate = [&](int64_t index, const Unary& activation) {
      const int64_t first = index * units;
      const std::span<double> values = gates.subspan(first, units);
      if (first < std::ssize(peepholes)) {
        for (int64_t j = 0; j < units; ++j) values[j] += peepholes[first + j] * cell[j];
      }
      if (io.has(kNormScale)) {
        normalize(values);
        for (int64_t j = 0; j < units; ++j) values[j] = values[j] * norm_scale[first + j] + norm_bias[first + j];
      }
      activate(activation, clip, values);
      return values;
    };

    add_product(hidden, weights, 0, gates);
    const std::span<double> input = finish_gate(0, gate);
    const std::span<double> forget = finish_gate(2, gate);
    for (int64_t j = 0; coupled && j < units; ++j) forget[j] = 1 - input[j];
    const std::span<double> fresh = finish_gate(3, candidate);
    for (int64_t j = 0; j < units; ++j) cell[j] = clipped(forget[j] * cell[j] + input[j] * fresh[j], cell_clip);
    cells.round_to_type(sequence);

    // The output gate comes last, because its peephole sees the new cell state.
    const std::span<double> output = finish_gate(1, gate);
    for (int64_t j = 0; j < units; ++j) output[j] *= squash.apply(cell[j]);
    if (io.has(kProjection)) {
      std::copy(projection_bias.begin(), projection_bias.end(), hidden.begin());
      add_product(output, projection, 0, hidden);
      for (double& value : hidden) value = clipped(value, projection_clip);
    } else {
      std::copy(output.begin(), output.end(), hidden.begin());
    }
  });
  cells.store_last();
}

FERRULE_DEFINE_OP(Rnn);
FERRULE_DEFINE_OP(Gru);
FERRULE_DEFINE_OP(Lstm);

}  // namespace ferrule
