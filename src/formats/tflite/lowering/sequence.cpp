#include "formats/tflite/lowering/sequence.h"

#include "ferrule/ops/matmul.h"
#include "formats/lstm.h"
#include "formats/tflite/lowering/product.h"

namespace ferrule::tflite {
namespace {

/// Between the operator's layout and the cell's, in either direction.
Term relaid(Term x, bool time_major) {
  require(x.rank() == 3, "a sequence has shape ", x->shape, ", but needs 3 axes");
  return time_major ? x : x.move_axis(1, 0);
}

}  // namespace

void run_one_step(Lowering& op, RunCell run) {
  require(op.rank(0) == 2, "the input has shape ", op.input(0)->shape, ", but needs 2 axes");
  op.set_output_bits(run({op.term(0).unsqueeze({0})}).squeeze({0}));
}

void run_forward(Lowering& op, bool time_major, RunCell run) {
  op.set_output_bits(relaid(run({relaid(op.term(0), time_major)}), time_major));
}

void run_both_ways(Lowering& op, const BothWays& layout, RunCell run) {
  Sequence forward{relaid(op.term(0), layout.time_major)};
  Sequence backward{.x = forward.x, .reverse = true};
  if (layout.has_auxiliary_weights) {
    forward.auxiliary = backward.auxiliary = relaid(op.term(layout.auxiliary_input), layout.time_major);
  } else if (op.has(layout.auxiliary_input)) {
    backward.x = relaid(op.term(layout.auxiliary_input), layout.time_major);
  }
  const Term first = relaid(run(forward), layout.time_major);
  const Term second = relaid(run(backward), layout.time_major);
  if (layout.merge_outputs) return op.set_output(first.concat(2, {second}));
  op.set_output(first, 0);
  op.set_output(second, 1);
}

Term cell_weights(const Lowering& op, size_t index) {
  const Term weights = op.term(index);
  require(is_real(weights.type()), "input ", index, " is ", weights.type(), ", but must be floats or have a scale");
  return is_quantized(op.input(0)->type) ? weights : Term(op.graph, with_true_sign(op.graph, weights));
}

Term real_bias(const Lowering& op, size_t index, float scale, Term weights) {
  return real_bias({op.graph, bias_input(op, index)}, scale, weights);
}

Term cell_product(Term x, Term weights, Value* bias, bool asymmetric, const ElementType& result) {
  require(weights.rank() == 2, "weights have shape ", weights->shape, ", but need 2 axes");
  const Term columns = weights.transpose({1, 0});
  if (is_quantized(x.type()) && !(is_quantized(weights.type()) && is_quantized(result))) {
    return x.cast(DataType::Float32).matmul(columns, bias).cast(result);
  }
  const HybridInput hybrid{hybrid_scheme(asymmetric), x.axis(-1)};
  return {x.graph(), add_product(x.graph(), MatMul{}, x, columns, 1, bias, result, hybrid)};
}

Unary cell_activation(Activation activation) {
  switch (activation) {
    case Activation::None: return {UnaryKind::Clamp, -kInfinity, kInfinity};
    case Activation::Relu: return kRelu;
    case Activation::ReluN1To1: return {UnaryKind::Clamp, -1, 1};
    case Activation::Relu6: return {UnaryKind::Clamp, 0, 6};
    case Activation::Tanh: return {UnaryKind::Tanh};
    default: fail("the fused activation ", activation, " is not supported");
  }
}

}  // namespace ferrule::tflite
