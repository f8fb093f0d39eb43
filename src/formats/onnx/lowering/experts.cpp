#include "ops/experts.h"

#include <cmath>

#include "base/arithmetic.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/normalization.h"
#include "ferrule/ops/selection.h"
#include "formats/onnx/lowering/blocks.h"
#include "formats/onnx/operators.h"

// ONNX Runtime's mixtures of experts. A router chooses a few of the experts for each token, and their results are
// summed with its weights.
namespace ferrule::onnx {
namespace {

/// One of an expert's fully connected layers.
struct Layer {
  /// As for ExpertMatMul; null if the layer is absent.
  Term matrices;
  /// [experts, N], or null.
  Term bias;
};

/// A clamp that is infinite adds no node.
Term clamped(Term x, float lowest, float highest) {
  return std::isinf(highest) ? x : x.then(Unary{UnaryKind::Clamp, lowest, highest});
}

/// `third` is the third layer's result, or null. With it, any activation is a gate.
Term activate(Lowering& node, Term first, Term third) {
  enum Kind { Relu, Gelu, Silu, Identity, SwiGlu };
  const Kind kind = node.choice<Kind>(
      "activation_type", {{"relu", Relu}, {"gelu", Gelu}, {"silu", Silu}, {"identity", Identity}, {"swiglu", SwiGlu}});
  const int64_t fusion = node.integer("swiglu_fusion", 0);
  const float alpha = node.real("activation_alpha", 1);
  const float beta = node.real("activation_beta", 0);
  const float limit = node.real("swiglu_limit", INFINITY);
  node.expect("swiglu_limit_after_activation", 0);
  if (kind != SwiGlu) {
    const Term y = kind == Identity ? first
                   : kind == Relu   ? first.then(Unary{UnaryKind::Clamp, 0, INFINITY})
                                    : first.unary(kind == Silu ? UnaryKind::Silu : UnaryKind::GeluTanh);
    return third ? y * third : y;
  }
  require(fusion >= 0 && fusion <= 2 && (fusion == 0) == (third != nullptr), "swiglu_fusion=", fusion,
          " does not suit a model with", third ? "" : "out", " a third layer");
  if (fusion > 0) {
    const int64_t width = first.dim(2).number();
    third = fusion == 1 ? first.slice(2, 1, width, 2) : first.slice(2, width / 2, width);
    first = fusion == 1 ? first.slice(2, 0, width, 2) : first.slice(2, 0, width / 2);
  }
  const Term gate = clamped(first, -INFINITY, limit);
  return gate * (gate * alpha).unary(UnaryKind::Sigmoid) * (clamped(third, -limit, limit) + beta);
}

/// `given_weights` [tokens, experts], if not null, stand in for the softmax of the router's logits.
Term mix(Lowering& node, const ExpertMatMul& op, const std::array<Layer, 3>& layers, Term given_weights,
         bool normalizes) {
  node.expect("use_sparse_mixer", 0);
  const Term x = node.input(0);
  const Term logits = node.input(1);
  require(x.rank() >= 2 && logits.rank() == 2 && !conflict(logits.dim(1), op.experts), "rows ", x->shape,
          " and a router's logits ", logits->shape, " do not suit ", op.experts, " experts");
  const Term chosen = logits.then(TopK{1}, {node.ints({node.integer("k", 1)})}).sibling(1);
  Term weights = (given_weights ? given_weights : logits.then(Softmax{1})).then(GatherElements{1}, {chosen});
  if (normalizes) weights = weights / weights.reduce(ReduceKind::Sum, {1});

  const auto apply = [&](const Layer& layer, Term rows) {
    if (!layer.matrices) return Term();
    const Term products = rows.then(op, {layer.matrices, chosen});
    return layer.bias ? products + layer.bias.gather(0, chosen) : products;
  };
  const Term rows = x.flatten(0, -1 + std::ssize(x->shape)).unsqueeze({1});
  const Term results = apply(layers[1], activate(node, apply(layers[0], rows), apply(layers[2], rows)));
  return (results * weights.unsqueeze({2})).reduce(ReduceKind::Sum, {1}).reshape(x.sizes());
}

Term lower_moe(Lowering& node) {
  std::array<Layer, 3> layers;
  for (size_t k = 0; k < 3; ++k) {
    const Term weights = k < 2 ? node.input(2 + 2 * k) : node.optional_input(6);
    require(!weights || weights.rank() == 3, "the experts' weights must have 3 axes");
    layers[k] = {weights ? weights.flatten(0, 2) : Term(), node.optional_input(3 + 2 * k)};
  }
  return mix(node, {node.input(2).dim(0).number()}, layers, {}, node.flag("normalize_routing_weights"));
}

Term lower_quantized_moe(Lowering& node) {
  node.choice<bool>("quant_type", {{"int", true}});
  if (node.integer("weights_prepacked", 0) > 0) refuse("weights that are packed for a GPU are not supported");
  const int64_t usual_bits = node.integer("expert_weight_bits", 4);
  const int64_t block = node.integer("block_size", 0);
  std::array<Layer, 3> layers;
  for (size_t k = 0; k < 3; ++k) {
    const int64_t bits = node.integer(text("fc", k + 1, "_expert_weight_bits"), usual_bits);
    if (k == 2 && !node.has_input(8)) break;
    const Tensor bytes = node.constant_input(2 + 3 * k, "the weights");
    const Tensor scales = node.constant_input(3 + 3 * k, "the scales");
    require(bytes.rank() == 3 && bits > 0 && block >= 0, "weights of shape ", bytes.shape(), " with ", bits,
            " bits in blocks of ", block, " are not experts'");
    const Shape shape{checked_mul(bytes.shape()[0], bytes.shape()[1]), checked_mul(bytes.shape()[2], 8) / bits};
    require(shape[0] > 0 && shape[1] > 0 && scales.size() >= shape[0], "there are too few scales or weights");
    const Tensor zero_points = node.has_input(11 + k) ? node.constant_input(11 + k, "the zero points") : Tensor();
    if (zero_points && zero_points.rank() != 3) refuse("zero points for whole columns are not supported");
    const int64_t own_block =
        scales.size() > shape[0] && block > 0 ? block : ceil_div(shape[1], scales.size() / shape[0]);
    layers[k] = {block_weights(node, shape, bits, own_block, bytes, scales, zero_points),
                 node.optional_input(4 + 3 * k)};
  }
  const ExpertMatMul op{node.input(2).dim(0).number(), node.integer("accuracy_level", 0) == 4};
  // On the CPU, ONNX Runtime takes the softmax of only the chosen logits, whatever the attribute says.
  const bool normalizes = node.flag("normalize_routing_weights") || !node.has_input(14);
  return mix(node, op, layers, node.optional_input(14), normalizes);
}

constexpr Operator kOperators[] = {
    {"com.microsoft.MoE", lower_moe, "no sparse mixer"},
    {"com.microsoft.QMoE", lower_quantized_moe, "integer weights; no sparse mixer"},
};

}  // namespace

std::span<const Operator> expert_operators() { return kOperators; }

}  // namespace ferrule::onnx
