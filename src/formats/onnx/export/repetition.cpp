// Control flow and recurrent cells.

#include <cmath>

#include "base/fail.h"
#include "ferrule/ops/recurrent.h"
#include "formats/onnx/export/exporter.h"
#include "ops/control_flow.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::onnx::writing {
namespace {

Wire one_element(Exporter& out, const Wire& wire, DataType type) {
  return wire ? out.add("Reshape", {out.cast(wire, type), out.ints({})}) : wire;
}

Wires inputs_from(Exporter& out, size_t first) {
  Wires wires;
  for (size_t k = first; k < out.node().inputs.size(); ++k) wires.push_back(out.stored(k));
  return wires;
}

/// The shapes give a loop that makes no trip those of its empty results.
void add_body_outputs(Exporter& body, const Wires& results, const Values& values = {}) {
  for (size_t k = 0; k < results.size(); ++k) {
    Port port{body.file.claim("result"), results[k].type};
    if (k > 0 && k < values.size()) {
      std::vector<Axis>& axes = port.shape.emplace();
      for (const int64_t size : sizes_or_free(values[k]->shape)) axes.push_back({size});
    }
    body.add_output(port, results[k]);
  }
}

void add_with_bodies(Exporter& out, const Wires& inputs, const Attributes& bodies) {
  std::vector<DataType> types;
  for (const Value* output : out.node().outputs) types.push_back(output->type.data_type());
  const Wires results = out.add_node(out.node().op.name(), inputs, bodies, types);
  for (size_t k = 0; k < results.size(); ++k) out.set(results[k], {}, k);
}

void branch(Exporter& out) {
  const Wires captures = inputs_from(out, 1);
  Exporter then_branch(out.file, out.unsupported);
  Exporter else_branch(out.file, out.unsupported);
  add_body_outputs(then_branch, then_branch.write(*out.op<If>().then_branch.graph, captures));
  add_body_outputs(else_branch, else_branch.write(*out.op<If>().else_branch.graph, captures));
  add_with_bodies(out, {out.cast(out.stored(0), DataType::Bool)},
                  {{"then_branch", &then_branch}, {"else_branch", &else_branch}});
}

void loop(Exporter& out) {
  const Loop& op = out.op<Loop>();
  Wires operands{one_element(out, out.stored(0), DataType::Int64), one_element(out, out.stored(1), DataType::Bool)};
  Exporter body(out.file, out.unsupported);
  Wires arguments{body.add_input({out.file.claim("trip"), DataType::Int64, std::vector<Axis>()})};
  body.add_input({out.file.claim("condition"), DataType::Bool, std::vector<Axis>()});
  for (const Wire& wire : inputs_from(out, 2)) {
    const bool is_carried = std::ssize(arguments) <= op.carried;
    if (is_carried) operands.push_back(wire);
    const std::vector<Axis> free(op.body.graph->inputs()[arguments.size()]->rank());
    arguments.push_back(is_carried ? body.add_input({out.file.claim("carried"), wire.type, free}) : wire);
  }
  Wires results = body.write(*op.body.graph, arguments);
  results[0] = one_element(body, results[0], DataType::Bool);
  add_body_outputs(body, results, op.body.graph->outputs());
  add_with_bodies(out, operands, {{"body", &body}});
}

std::string_view activation_name(const Unary& function) {
  require(function == kSigmoid || function == kTanh || function == kRelu, "the exporter lacks the activation ",
          function.kind);
  return function == kRelu ? "Relu" : name_of(function.kind);
}

/// With a first axis for the one direction.
Wire directed(Exporter& out, size_t index, const Ints& layout = {}) {
  return out.node().input(index) ? out.add("Unsqueeze", {out.input(index, layout), out.ints({0})}) : Wire();
}

/// The cell's input has met its weights already, so ONNX's get an identity matrix. `last` are the inputs after the
/// initial hidden state.
void cell(Exporter& out, std::string_view name, bool reverse, float clip, Attributes attributes, const Wire& bias,
          const Wires& last) {
  const Node& node = out.node();
  const Value* hidden = node.input(kInitialHidden);
  require(!is_quantized(node.output()->type) && !(hidden && is_quantized(hidden->type)),
          "ONNX's cells have no quantised state");
  const Shape shape = to_shape(node.input(kRecurrentWeights)->shape);
  const Wire x = out.input(kGateInputs);
  Reals identity(shape[1] * shape[1]);
  for (int64_t i = 0; i < shape[1]; ++i) identity[i * shape[1] + i] = 1;
  Wires operands{x,
                 out.constant(tensor_of_reals(x.type, {1, shape[1], shape[1]}, identity), "identity"),
                 directed(out, kRecurrentWeights, {1, 0}),
                 bias,
                 out.cast(out.stored(kSequenceLengths), DataType::Int32),
                 directed(out, kInitialHidden)};
  operands.insert(operands.end(), last.begin(), last.end());
  attributes.push_back({"hidden_size", shape[0]});
  attributes.push_back({"direction", reverse ? "reverse" : "forward"});
  if (std::isfinite(clip)) attributes.push_back({"clip", clip});
  const Wires results = out.add_node(name, operands, attributes, std::vector(node.outputs.size(), x.type));
  for (size_t k = 0; k < results.size(); ++k)
    out.set(out.add("Squeeze", {results[k], out.ints({k == 0 ? 1 : 0})}), {}, k);
}

void rnn(Exporter& out) {
  const Rnn& op = out.op<Rnn>();
  cell(out, "RNN", op.reverse, op.clip, {{"activations", std::vector{activation_name(op.activation)}}}, {}, {});
}

void gru(Exporter& out) {
  const Gru& op = out.op<Gru>();
  // The candidate's recurrent bias is the last of six.
  Wire bias = directed(out, kCandidateBias);
  if (bias) bias = out.add("Pad", {bias, out.ints({0, 5 * out.node().input(kCandidateBias)->shape[0].number(), 0, 0})});
  const std::vector activations{activation_name(op.gate), activation_name(op.candidate)};
  cell(out, "GRU", op.reverse, op.clip, {{"activations", activations}, {"linear_before_reset", op.reset_after_product}},
       bias, {});
}

void lstm(Exporter& out) {
  const Lstm& op = out.op<Lstm>();
  require(out.node().inputs.size() <= kNormScale && !std::isfinite(op.cell_clip),
          "ONNX's LSTM has no layer norm, projection or bound on its cell");
  const std::vector activations{activation_name(op.gate), activation_name(op.candidate), activation_name(op.squash)};
  cell(out, "LSTM", op.reverse, op.clip, {{"activations", activations}, {"input_forget", op.coupled}}, {},
       {directed(out, kInitialCell), directed(out, kPeepholes)});
}

constexpr Rule kRules[] = {{"If", branch}, {"Loop", loop}, {"Rnn", rnn}, {"Gru", gru}, {"Lstm", lstm}};

}  // namespace

Rules repetition_rules() { return kRules; }

}  // namespace ferrule::onnx::writing
