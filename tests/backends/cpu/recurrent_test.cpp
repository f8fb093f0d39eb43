#include "ferrule/ops/recurrent.h"

#include "backends/cpu/comparison.h"
#include "ferrule/ops/movement.h"

namespace ferrule::testing {
namespace {

constexpr DataType kFloat = DataType::Float32;

/// The operands that all cells have.
struct Operands {
  Operands(Trial& trial, int64_t gate_count, int64_t most_units, bool projects = false)
      : trial(trial),
        steps(trial.between(1, 5)),
        batch(trial.one_of<int64_t>({1, 1, 2, 13})),
        units(trial.between(most_units / 2, most_units)),
        hidden(projects ? trial.between(1, 2 * units) : units) {
    const int64_t gates = gate_count * units;
    values = {trial.chance() ? trial.strided_input(kFloat, {steps, batch, gates})
                             : trial.graph.add(Transpose{{1, 0, 2}}, {trial.input(kFloat, {batch, steps, gates})}),
              weights({hidden, gates}), trial.chance() ? trial.input(kFloat, {batch, hidden}) : nullptr, nullptr};
    if (!trial.chance(3)) return;
    Ints lengths(batch);
    for (int64_t& length : lengths) length = trial.between(0, steps);
    values[kSequenceLengths] =
        trial.input(tensor_of_integers(trial.one_of({DataType::Int32, DataType::Int64}), {batch}, lengths));
  }

  /// Small enough that rounding errors do not grow from step to step.
  Value* weights(const Shape& shape) {
    const ElementType type(DataType::Int8, 1.0F / 128 / std::sqrt(static_cast<float>(shape[0])), 0);
    const Tensor bytes = random_tensor(trial.random, type, shape);
    return trial.graph.constant(trial.chance() ? bytes : converted(bytes, kFloat));
  }
  Value* maybe_vector(int64_t size) { return trial.chance() ? trial.constant(kFloat, {size}) : nullptr; }
  float maybe_clip() { return trial.chance(3) ? 0.75F : kInfinity; }
  Unary activation(const Unary& usual) {
    return trial.one_of<Unary>({usual,
                                usual,
                                usual,
                                kSigmoid,
                                kTanh,
                                {UnaryKind::Clamp, 0, 1},
                                {UnaryKind::HardSigmoid, 0.2F, 0.5F},
                                {UnaryKind::Atan}});
  }
  void finish(const Op& op) {
    for (Value* output : trial.graph.add_node(op, values)->outputs) trial.graph.add_output(output);
  }

  Trial& trial;
  int64_t steps;
  int64_t batch;
  int64_t units;
  int64_t hidden;
  Values values;
};

int64_t most_units(Trial& trial) { return trial.one_of<int64_t>({3, 8, 8, 20, 20, 70, 150}); }

TEST(CpuRecurrent, Rnn) {
  compare_with_reference(20, {1e-5}, [](Trial& trial) {
    Operands cell(trial, 1, most_units(trial));
    cell.finish(Rnn{trial.chance(), cell.activation(kTanh), cell.maybe_clip()});
  });
}

TEST(CpuRecurrent, Gru) {
  compare_with_reference(40, {1e-5}, [](Trial& trial) {
    Operands cell(trial, 3, most_units(trial));
    cell.values.push_back(cell.maybe_vector(cell.units));
    cell.finish(
        Gru{trial.chance(), trial.chance(), cell.activation(kSigmoid), cell.activation(kTanh), cell.maybe_clip()});
  });
}

TEST(CpuRecurrent, Lstm) {
  compare_with_reference(60, {2e-5}, [](Trial& trial) {
    const bool projects = trial.chance(3);
    Operands cell(trial, 4, most_units(trial), projects);
    Values& values = cell.values;
    values.resize(kProjectionBias + 1);
    if (trial.chance()) values[kInitialCell] = trial.input(kFloat, {cell.batch, cell.units});
    values[kPeepholes] = cell.maybe_vector(3 * cell.units);
    if (cell.units > 3) values[kNormScale] = cell.maybe_vector(4 * cell.units);
    if (values[kNormScale]) values[kNormBias] = cell.maybe_vector(4 * cell.units);
    if (projects) values[kProjection] = cell.weights({cell.units, cell.hidden});
    if (projects) values[kProjectionBias] = cell.maybe_vector(cell.hidden);
    cell.finish(Lstm{trial.chance(), cell.activation(kSigmoid), cell.activation(kTanh), cell.activation(kTanh),
                     cell.maybe_clip(), cell.maybe_clip(), cell.maybe_clip()});
  });
}

TEST(CpuRecurrent, WeightsBeyondTheCache) {
  compare_with_reference(2, {1e-5}, [](Trial& trial) {
    const Tensor weights = random_tensor(trial.random, {DataType::Int8, 1.0F / 4096, 0}, {811, 811});
    Value* x = trial.input(kFloat, {2, trial.between(1, 2), 811});
    trial.graph.add_output(trial.graph.add(Rnn{}, {x, trial.graph.constant(weights)}));
  });
}

// The states' steps are so coarse that a kernel which did not round them would be several of the outputs' steps off.
TEST(CpuRecurrent, QuantisedStatesAreRoundedInEveryStep) {
  compare_with_reference(12, {.steps = 1}, [](Trial& trial) {
    Operands cell(trial, 4, 20);
    cell.values[kInitialHidden] = trial.input(trial.quantized(DataType::Int8, 8), {cell.batch, cell.units});
    cell.values.push_back(trial.input({DataType::Int8, 1.0F / 16, 3}, {cell.batch, cell.units}));
    const ElementType fine(DataType::Int16, 1.0F / 2048, 0);
    const Node* node = trial.graph.add_node(Lstm{}, cell.values, std::vector{fine, fine, fine});
    for (Value* output : node->outputs) trial.graph.add_output(output);
  });
}

TEST(CpuRecurrent, ALengthMustFit) {
  Trial trial(0);
  Operands cell(trial, 1, 8);
  cell.values[kSequenceLengths] = trial.input(filled(DataType::Int32, {cell.batch}, 9).clone());
  cell.finish(Rnn{});
  const std::string error = error_of([&] { run_graph(std::move(trial.graph), trial.inputs, {.backends = {"cpu"}}); });
  EXPECT_NE(error.find("a sequence length of 9 does not fit"), std::string::npos) << error;
}

}  // namespace
}  // namespace ferrule::testing
