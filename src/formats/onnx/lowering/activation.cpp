#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "formats/onnx/lowering/shared.h"
#include "formats/onnx/operators.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::onnx {
namespace {

using enum UnaryKind;

template <UnaryKind kKind>
Term lower_plain(Lowering& node) {
  return node.input(0).unary(kKind);
}

Term lower_relu(Lowering& node) { return node.input(0).then(kRelu); }

Term lower_leaky_relu(Lowering& node) { return node.input(0).then(Unary{LeakyRelu, node.real("alpha", 0.01F)}); }

Term lower_prelu(Lowering& node) {
  const Term x = node.input(0);
  const Term slope = node.input(1);
  // Before opset 7, a vector of slopes runs along the channels.
  const bool per_channel = node.opset < 7 && slope.rank() == 1 && x.rank() > 2;
  return x.binary(BinaryKind::PRelu, per_channel ? slope.with_trailing_axes(x.rank() - 1) : slope);
}

Term lower_thresholded_relu(Lowering& node) {
  const Term x = node.input(0);
  return x.scalar(node.real("alpha", 1)).binary(BinaryKind::Less, x).select(x, x.scalar(0));
}

Term lower_elu(Lowering& node) { return node.input(0).then(Unary{Elu, node.real("alpha", 1)}); }

Term lower_selu(Lowering& node) {
  return node.input(0).then(Unary{Elu, node.real("alpha", 1.6732632F)}) * node.real("gamma", 1.050701F);
}

Term lower_celu(Lowering& node) {
  const Term x = node.input(0);
  const float alpha = node.real("alpha", 1);
  const Term negative_side = ((x / alpha).unary(Exp) - 1.0) * alpha;
  return x.then(kRelu) + negative_side.then(Unary{Clamp, -kInfinity, 0});
}

Term lower_hard_sigmoid(Lowering& node) {
  return node.input(0).then(Unary{HardSigmoid, node.real("alpha", 0.2F), node.real("beta", 0.5F)});
}

Term lower_softsign(Lowering& node) { return node.input(0) / (node.input(0).unary(Abs) + 1.0); }

Term lower_mish(Lowering& node) { return node.input(0) * node.input(0).unary(Softplus).unary(Tanh); }

Term swish(Term x, float alpha) { return alpha == 1 ? x.unary(Silu) : x * (x * alpha).unary(Sigmoid); }

Term lower_swish(Lowering& node) { return swish(node.input(0), node.real("alpha", 1)); }

Term lower_quick_gelu(Lowering& node) { return swish(node.input(0), node.real("alpha", 1.702F)); }

Term lower_swiglu(Lowering& node) { return lower_swish(node) * node.input(1); }

Term lower_gelu(Lowering& node) {
  return node.input(0).unary(node.choice<UnaryKind>("approximate", {{"none", Gelu}, {"tanh", GeluTanh}}));
}

Term lower_geglu(Lowering& node) { return lower_gelu(node) * node.input(1); }

template <UnaryKind kKind>
Term lower_biased(Lowering& node) {
  return (node.has_input(1) ? node.input(0) + node.input(1) : node.input(0)).unary(kKind);
}

Term lower_shrink(Lowering& node) {
  const Term x = is_real(node.input(0).type()) ? node.input(0) : node.input(0).cast(DataType::Float64);
  const float bound = node.real("lambd", 0.5F);
  const float bias = node.real("bias", 0);
  const Term unless_low = x.scalar(bound).binary(BinaryKind::Less, x).select(x - bias, x.scalar(0));
  return x.binary(BinaryKind::Less, -bound).select(x + bias, unless_low).cast(node.input(0).type());
}

Term softmax(Term x, int64_t axis) { return x.then(Softmax{axis}); }

Term log_softmax(Term x, int64_t axis) { return x.then(Softmax{.axis = axis, .log = true}); }

Term hardmax(Term x, int64_t axis) {
  const Term positions = x.size(axis).range().with_trailing_axes(x.rank() - axis);
  // One more element, which never wins, gives an empty axis something to choose.
  const Term candidates = x.then(Pad{{axis}}, {x.ints({0, 1}), x.scalar(-kInfinity)});
  return candidates.then(ArgReduce{axis}).binary(BinaryKind::Equal, positions).cast(x.type());
}

/// Before opset 13, these work on `axis` and all the later axes together.
Term across_axes(Term x, int64_t axis, int64_t opset, Term (*apply)(Term, int64_t)) {
  axis = x.axis(axis);
  if (opset >= 13 || product(x->shape, axis + 1, x.rank()) == 1) return apply(x, axis);
  return apply(x.flatten(axis, std::ssize(x->shape)), axis).reshape(x.sizes());
}

template <Term (*kApply)(Term, int64_t)>
Term lower_across_axes(Lowering& node) {
  return across_axes(node.input(0), node.integer("axis", node.opset < 13 ? 1 : -1), node.opset, kApply);
}

constexpr Operator kOperators[] = {
    {"Celu", lower_celu},
    {"Elu", lower_elu},
    {"GeGLU", lower_geglu},
    {"Gelu", lower_gelu},
    {"HardSigmoid", lower_hard_sigmoid},
    {"HardSwish", lower_plain<HardSwish>},
    {"Hardmax", lower_across_axes<hardmax>},
    {"LeakyRelu", lower_leaky_relu},
    {"LogSoftmax", lower_across_axes<log_softmax>},
    {"Mish", lower_mish},
    {"PRelu", lower_prelu},
    {"Relu", lower_relu},
    {"Selu", lower_selu},
    {"Shrink", lower_shrink},
    {"Sigmoid", lower_plain<Sigmoid>},
    {"Softmax", lower_across_axes<softmax>},
    {"Softplus", lower_plain<Softplus>},
    {"Softsign", lower_softsign},
    {"SwiGLU", lower_swiglu},
    {"Swish", lower_swish},
    {"Tanh", lower_plain<Tanh>},
    {"ThresholdedRelu", lower_thresholded_relu},
    {"com.microsoft.BiasGelu", lower_biased<Gelu>},
    {"com.microsoft.FastGelu", lower_biased<GeluTanh>},
    {"com.microsoft.Gelu", lower_plain<Gelu>},
    {"com.microsoft.QuickGelu", lower_quick_gelu},
};

}  // namespace

Term fused_activation(Lowering& node, Term x, float alpha, float beta) {
  if (!node.has("activation")) return x;
  return x.then(node.choice<Unary>("activation", {{"Relu", kRelu},
                                                  {"Clip", {Clamp, alpha, beta}},
                                                  {"LeakyRelu", {LeakyRelu, alpha}},
                                                  {"Elu", {Elu, alpha}},
                                                  {"Sigmoid", {Sigmoid}},
                                                  {"Tanh", {Tanh}},
                                                  {"Softplus", {Softplus}},
                                                  {"HardSigmoid", {HardSigmoid, alpha, beta}},
                                                  {"HardSwish", {HardSwish}}}));
}

Term softmax_as_of(int64_t opset, Term x, int64_t axis) { return across_axes(x, axis, opset, softmax); }

std::span<const Operator> activation_operators() { return kOperators; }

}  // namespace ferrule::onnx
