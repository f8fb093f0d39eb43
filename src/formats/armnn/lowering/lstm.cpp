#include "formats/lstm.h"

#include "formats/armnn/lowering.h"

namespace ferrule::armnn {
namespace {

constexpr int kNone = -1;
/// A field for each gate.
using GateFields = std::array<int, 4>;

/// Where a layer's table of parameters has each of them.
struct Fields {
  GateFields input;
  GateFields recurrent;
  GateFields biases;
  GateFields peepholes{};
  GateFields norms{};
  /// Its bias follows.
  int projection = kNone;
};
constexpr Fields kLstm{{9, 0, 1, 2}, {10, 3, 4, 5}, {12, 6, 7, 8}, {11, 15, kNone, 16}, {17, 18, 19, 20}, 13};
constexpr Fields kQLstm{{9, 0, 1, 2}, {10, 3, 4, 5}, {11, 6, 7, 8}, {14, 15, kNone, 16}, {17, 18, 19, 20}, 12};
constexpr Fields kQuantizedLstm{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9, 10, 11}};

struct Features {
  bool is_coupled = false;
  bool has_peepholes = false;
  bool projects = false;
  bool normalizes = false;
};

/// Descriptors have the four flags in a row.
Features features_at(const FlatTable& descriptor, int first) {
  return {descriptor.flag(first, true), descriptor.flag(first + 1), descriptor.flag(first + 2),
          descriptor.flag(first + 3)};
}

struct Cell {
  FlatTable parameters;
  Fields fields;
  Features features;
  Lstm op;
  /// Of the hidden state ahead of an integer projection; 0 if the file does not say.
  float hidden_scale = 0;
};

/// `x` is [steps, batch, depth]. Returns the node's first output.
Term run(const Lowering& layer, const Cell& cell, Term x, Term hidden, Term state) {
  const auto by_gate = [&](const GateFields& fields, std::string_view what) {
    Gates gates;
    for (size_t gate = cell.features.is_coupled ? kForgetGate : kInputGate; gate < gates.size(); ++gate) {
      if (fields[gate] != kNone) gates[gate] = layer.constant(cell.parameters, fields[gate], what);
    }
    return gates;
  };
  const Gates input_weights = by_gate(cell.fields.input, "input weights");
  LstmWeights weights{by_gate(cell.fields.recurrent, "recurrent weights"), by_gate(cell.fields.biases, "biases")};
  if (cell.features.has_peepholes) weights.peepholes = by_gate(cell.fields.peepholes, "peepholes");
  if (cell.features.normalizes) weights.norms = by_gate(cell.fields.norms, "weights of the layer norm");
  for (size_t gate = 0; gate < weights.biases.size(); ++gate) {
    Term& bias = weights.biases[gate];
    bias = cell.features.normalizes ? real_bias(bias, kNormalizedUnit, weights.norms[gate])
                                    : real_bias(bias, scale_of(x.type()), input_weights[gate]);
  }
  if (const int field = cell.fields.projection; cell.features.projects) {
    weights.projection = layer.constant(cell.parameters, field, "projection");
    const Term bias =
        cell.parameters.has(field + 1) ? layer.constant(cell.parameters, field + 1, "projection's bias") : Term();
    require(!bias || is_real(bias.type()) || cell.hidden_scale > 0, "the file gives the projection's bias no scale");
    weights.projection_bias = real_bias(bias, cell.hidden_scale, weights.projection);
  }

  const Term columns = join_gates(input_weights).transpose({1, 0});
  return add_lstm(cell.op, weights, x.cast(DataType::Float32).matmul(columns, weights.input_bias()), hidden, state);
}

/// Lstm and UnidirectionalSequenceLstm, whose descriptors start alike.
Cell float_cell(const Lowering& layer) {
  enum { kActivation, kCellClip, kProjectionClip, kFeatures };
  const FlatTable descriptor = layer.descriptor();
  // The numbers are those of Android's NNAPI.
  const std::map<int64_t, Unary> activations{{0, {UnaryKind::Clamp, -kInfinity, kInfinity}},
                                             {1, kRelu},
                                             {3, {UnaryKind::Clamp, 0, 6}},
                                             {4, kTanh},
                                             {6, kSigmoid}};
  const int64_t code = descriptor.integer(kActivation);
  require(activations.contains(code), "the activation ", code, " is unknown");
  return {layer.record.table.table(2),
          kLstm,
          features_at(descriptor, kFeatures),
          {.candidate = activations.at(code),
           .squash = activations.at(code),
           .cell_clip = lstm_bound(descriptor.get<float>(kCellClip)),
           .projection_clip = lstm_bound(descriptor.get<float>(kProjectionClip))}};
}

/// From output `first` on: the last hidden state, the last cell state, and `result`.
void set_states(Lowering& layer, size_t first, Term states, Term result) {
  layer.set_output(states.sibling(1), first);
  layer.set_output(states.sibling(2), first + 1);
  layer.set_output(result, first + 2);
}

/// Output 0 is working memory, which holds nothing of use.
void lower_lstm(Lowering& layer) {
  const Cell cell = float_cell(layer);
  const Term states = run(layer, cell, layer.input(0).unsqueeze({0}), layer.input(1), layer.input(2));
  set_states(layer, 1, states, states.sibling(1));
  const std::optional<Shape> scratch = layer.fixed_shape(0);
  const Term shape = scratch ? layer.ints(Ints(scratch->begin(), scratch->end()))
                             : states.sibling(2).sizes() * layer.ints({1, cell.features.is_coupled ? 3 : 4});
  layer.set_output(states.scalar(0).expand(shape), 0);
}

/// Before Arm NN 22.05 it had only its last output.
void lower_sequence_lstm(Lowering& layer) {
  enum { kIsTimeMajor = 7 };
  const auto relaid = [&](Term x) { return layer.descriptor().flag(kIsTimeMajor) ? x : x.move_axis(1, 0); };
  const Term states = run(layer, float_cell(layer), relaid(layer.input(0)), layer.input(1), layer.input(2));
  if (layer.record.outputs.size() == 1) {
    layer.set_output(relaid(states));
  } else {
    set_states(layer, 0, states, relaid(states));
  }
}

void lower_q_lstm(Lowering& layer) {
  enum { kFeatures, kCellClip = 4, kProjectionClip, kHiddenScale = 11 };
  const FlatTable descriptor = layer.descriptor();
  const Lstm op{.clip = kIntegerGateBound,
                .cell_clip = lstm_bound(descriptor.get<float>(kCellClip)),
                .projection_clip = lstm_bound(descriptor.get<float>(kProjectionClip))};
  const Cell cell{layer.record.table.table(2), kQLstm, features_at(descriptor, kFeatures), op,
                  descriptor.get<float>(kHiddenScale)};
  const Term states = run(layer, cell, layer.input(0).unsqueeze({0}), layer.real_input(1), layer.input(2));
  set_states(layer, 0, states, states.sibling(1));
}

/// This one has no descriptor, and the cell state comes before the hidden one.
void lower_quantized_lstm(Lowering& layer) {
  const Cell cell{layer.record.table.table(1), kQuantizedLstm, {}, {.clip = kIntegerGateBound}};
  const Term states = run(layer, cell, layer.input(0).unsqueeze({0}), layer.input(2), layer.input(1));
  layer.set_output(states.sibling(2), 0);
  layer.set_output(states.sibling(1), 1);
}

constexpr LayerRule kRules[] = {
    {"Lstm", lower_lstm},
    {"UnidirectionalSequenceLstm", lower_sequence_lstm},
    {"QLstm", lower_q_lstm},
    {"QuantizedLstm", lower_quantized_lstm},
};

}  // namespace

LayerRules lstm_rules() { return kRules; }

}  // namespace ferrule::armnn
