#include "ferrule/ops/normalization.h"
#include "ferrule/ops/quantization.h"
#include "formats/onnx/operators.h"
#include "ops/pooling.h"

namespace ferrule::onnx {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;
/// That of ONNX Runtime's fused transformer layers.
constexpr float kFusedEpsilon = 1e-12F;

/// Float32, unless `x` is wider.
DataType statistics_type(Term x) { return x.type() == DataType::Float64 ? DataType::Float64 : DataType::Float32; }

/// Lines a parameter up with axis 1 of `x`.
Term per_channel(Term parameter, Term x) {
  require(x.rank() >= 2, "shape ", x->shape, " has no channels");
  return parameter.cast(x.type()).with_trailing_axes(x.rank() - 1);
}

Ints axes_from(int64_t first, Term x) { return iota(first, std::ssize(x->shape)); }

Term lower_batch_norm(Lowering& node) {
  const Term x = node.input(0);
  const float epsilon = node.real("epsilon", kDefaultEpsilon);
  node.ignore("momentum");
  node.ignore("spatial");  // The parameters' shapes say the same.
  const auto parameter = [&](size_t index) { return node.input(index).cast(statistics_type(x)); };
  const Term factor = parameter(1) / (parameter(4) + epsilon).unary(UnaryKind::Sqrt);
  const Term shift = parameter(2) - parameter(3) * factor;
  if (node.flag("training_mode")) {
    Ints axes = axes_from(2, x);
    axes.insert(axes.begin(), 0);
    return x.then(Normalize{axes, epsilon}, {per_channel(node.input(1), x), per_channel(node.input(2), x)});
  }
  if (x.rank() == 1) return x * factor.cast(x.type()) + shift.cast(x.type());
  return x * per_channel(factor, x) + per_channel(shift, x);
}

Term lower_instance_norm(Lowering& node) {
  const Term x = node.input(0);
  return x.then(Normalize{axes_from(2, x), node.real("epsilon", kDefaultEpsilon)},
                {per_channel(node.input(1), x), per_channel(node.input(2), x)});
}

Term lower_group_norm(Lowering& node) {
  node.ignore("stash_type");
  const int64_t groups = node.integer("num_groups");
  const Term x = node.input(0).unflatten(1, {groups, -1});
  // There is a scale and a bias for each group before opset 21, and for each channel from then on.
  const auto parameter = [&](size_t index) { return per_channel(node.input(index).unflatten(0, {groups, -1}), x); };
  return x.then(Normalize{axes_from(2, x), node.real("epsilon", kDefaultEpsilon)}, {parameter(1), parameter(2)})
      .flatten(1, 3);
}

/// Sets the optional outputs of a layer norm, from output 1 on: the mean if it centres, and the inverse deviation.
void set_statistics(Lowering& node, Term x, const Normalize& op, DataType type) {
  if (!node.wants(1) && !node.wants(2)) return;
  x = x.cast(statistics_type(x));
  if (op.center) {
    const Term mean = x.reduce(ReduceKind::Mean, op.axes);
    node.set_output(1, mean.cast(type));
    x = x - mean;
  }
  const Term variance = (x * x).reduce(ReduceKind::Mean, op.axes);
  node.set_output(op.center ? 2 : 1, (variance + op.epsilon).unary(UnaryKind::Rsqrt).cast(type));
}

template <bool kCenter>
Term lower_layer_norm(Lowering& node) {
  const Term x = node.input(0);
  const Term scale = node.input(1);
  const Normalize op{axes_from(x.axis(node.integer("axis", -1)), x), node.real("epsilon", kDefaultEpsilon), kCenter};
  set_statistics(node, x, op, node.data_type("stash_type", DataType::Float32));
  return x.cast(scale.type()).then(op, {scale, node.optional_input(2)});
}

template <bool kCenter>
Term lower_skip_layer_norm(Lowering& node) {
  Term sum = node.input(0);
  if (const Term bias = node.optional_input(kCenter ? 4 : 3)) sum = sum + bias;
  sum = sum + node.input(1);
  node.set_output(3, sum);
  const Normalize op{{sum.axis(-1)}, node.real("epsilon", kFusedEpsilon), kCenter};
  return sum.then(op, {node.input(2), kCenter ? node.optional_input(3) : Term()});
}

/// In the quantised form, the five parameters are followed by the mask, their scales and their zero points.
template <bool kQuantized>
Term lower_embed_layer_norm(Lowering& node) {
  const auto parameter = [&](size_t index) {
    const Term stored = node.input(index);
    return kQuantized ? stored.then(Dequantize{}, {node.input(index + 6), node.input(index + 11)}) : stored;
  };
  const Term ids = node.input(0);
  const Term positions = !kQuantized && node.has_input(8) ? node.input(8) : ids.size(1).range();
  Term sum = parameter(2).gather(0, ids) + parameter(3).gather(0, positions);
  if (node.has_input(1)) sum = sum + parameter(4).gather(0, node.input(1));
  node.set_output(2, sum);

  node.ignore("mask_index_type");
  const Term attended = node.has_input(7) ? node.input(7).binary(BinaryKind::Equal, 1)
                                          : node.scalar(DataType::Bool, 0).expand(ids.sizes());
  node.set_output(1, attended.cast(DataType::Int32).reduce(ReduceKind::Sum, {1}).squeeze({1}));
  return sum.then(Normalize{{sum.axis(-1)}, node.real("epsilon", kFusedEpsilon)}, {parameter(5), parameter(6)});
}

Term lower_mean_variance_norm(Lowering& node) {
  const Term x = node.input(0).cast(statistics_type(node.input(0)));
  Ints axes = node.has("axes") ? node.integers("axes") : Ints{0, 2, 3};
  if (axes.empty()) axes = axes_from(0, x);
  const Term centered = x - x.reduce(ReduceKind::Mean, axes);
  const Term deviation = (centered * centered).reduce(ReduceKind::Mean, axes).unary(UnaryKind::Sqrt);
  return (centered / (deviation + node.real("epsilon", 1e-9F))).cast(node.input(0).type());
}

Term lower_lp_norm(Lowering& node) {
  const Term x = node.input(0);
  const Ints axes{node.integer("axis", -1)};
  const bool euclidean = node.integer("p", 2) == 2;
  if (!euclidean) node.expect("p", 1);
  const Term norm = euclidean ? (x * x).reduce(ReduceKind::Sum, axes).unary(UnaryKind::Sqrt)
                              : x.unary(UnaryKind::Abs).reduce(ReduceKind::Sum, axes);
  return x / norm.binary(BinaryKind::Equal, 0).select(x.scalar(1), norm);
}

Term lower_lrn(Lowering& node) {
  const Term x = node.input(0);
  const int64_t size = node.integer("size");
  require(size > 0 && x.rank() >= 2, "it needs a positive size, and an input with channels");
  // A pool whose one spatial axis is the channels.
  const Pool pool{PoolKind::Average, {size}, {.pads_begin = {(size - 1) / 2}, .pads_end = {size / 2}}, true};
  const Term mean_square = (x * x).flatten(2, std::ssize(x->shape)).then(pool).reshape(x.sizes());
  const Term base = mean_square * node.real("alpha", 1e-4F) + node.real("bias", 1);
  return x * base.binary(BinaryKind::Pow, -node.real("beta", 0.75F));
}

constexpr Operator kOperators[] = {
    {"BatchNormalization", lower_batch_norm, "no running statistics as outputs"},
    {"GroupNormalization", lower_group_norm},
    {"InstanceNormalization", lower_instance_norm},
    {"LRN", lower_lrn},
    {"LayerNormalization", lower_layer_norm<true>},
    {"LpNormalization", lower_lp_norm},
    {"MeanVarianceNormalization", lower_mean_variance_norm},
    {"RMSNormalization", lower_layer_norm<false>},
    {"SimplifiedLayerNormalization", lower_layer_norm<false>},
    {"com.microsoft.EmbedLayerNormalization", lower_embed_layer_norm<false>},
    {"com.microsoft.QEmbedLayerNormalization", lower_embed_layer_norm<true>},
    {"com.microsoft.SkipLayerNormalization", lower_skip_layer_norm<true>, "no statistics as outputs"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", lower_skip_layer_norm<false>, "no statistics as outputs"},
};

}  // namespace

std::span<const Operator> normalization_operators() { return kOperators; }

}  // namespace ferrule::onnx
