#include "formats/onnx/lowering/attention.h"

#include <cmath>

#include "ferrule/ops/attention.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "formats/onnx/bodies.h"
#include "formats/onnx/operators.h"

namespace ferrule::onnx {
namespace {

/// A matrix product for each head, where consecutive heads of `a` may share one of `b`.
Term grouped_product(Term a, Term b) {
  if (a.dim(1) == b.dim(1)) return a.matmul(b);
  return a.unflatten(1, {b.dim(1).number(), -1}).matmul(b.unsqueeze({2})).flatten(1, 3);
}

/// [queries, keys]: whether the key is among the first `past + query + 1`.
Term causally_visible(const Attending& attention, Term past) {
  const Term positions = attention.queries.size(2).range().unsqueeze({1}) + past;
  return attention.keys.size(2).range().binary(BinaryKind::LessEqual, positions);
}

/// An input with its heads on axis 1. The attribute counts them, for an input of 3 axes.
Term headed_input(Lowering& node, size_t index, std::string_view attribute) {
  const Term x = node.input(index);
  if (x.rank() == 3) return split_heads(x, node.integer(attribute));
  require(x.rank() == 4, "input ", index, " has shape ", x->shape, ", not 3 or 4 axes");
  const int64_t heads = node.integer(attribute, 0);
  require(heads == 0 || !conflict(heads, x.dim(1)), attribute, "=", heads, " does not suit shape ", x->shape);
  return x;
}

Term lower_attention(Lowering& node) {
  Attending attention{headed_input(node, 0, "q_num_heads"), headed_input(node, 1, "kv_num_heads"),
                      headed_input(node, 2, "kv_num_heads")};
  attention.scale = read_scale(node, attention.queries);
  attention.softcap = node.real("softcap", 0);
  attention.zero_masked_rows = true;
  node.ignore("softmax_precision");  // A softmax never computes in less than float32.
  attention.prepend(node.optional_input(4), node.optional_input(5), node.flag("is_causal"));
  node.set_output(1, attention.keys);
  node.set_output(2, attention.values);

  if (Term mask = node.optional_input(3)) {
    const Term like = attention.queries;
    mask =
        mask.type() == DataType::Bool ? mask.select(like.scalar(0), like.scalar(-kInfinity)) : mask.cast(like.type());
    attention.add_to_scores(attention.padded_to_keys(mask));
  }
  if (const Term lengths = node.optional_input(6)) {
    attention.hide(attention.keys.size(2).range().binary(BinaryKind::Less, lengths.with_trailing_axes(4)));
  }

  constexpr std::array kSteps{&Attending::scores, &Attending::capped_scores, &Attending::masked_scores,
                              &Attending::weights};
  const int64_t step = node.integer("qk_matmul_output_mode", 0);
  require(step >= 0 && step < std::ssize(kSteps), "qk_matmul_output_mode ", step, " is not defined");
  if (node.wants(3)) node.set_output(3, (attention.*kSteps[step])());
  return node.input(0).rank() == 3 ? join_heads(attention.result()) : attention.result();
}

Term lower_flex_attention(Lowering& node) {
  Attending attention{node.input(0), node.input(1), node.input(2)};
  attention.scale = read_scale(node, attention.queries);
  const ElementType type = attention.values.type();
  const DataType precision =
      node.data_type("softmax_precision", type == DataType::Float64 ? DataType::Float64 : DataType::Float32);
  if (!node.has("score_mod") && !node.has("prob_mod")) return attention.result();

  const auto modified = [&](std::string_view name, Term x) {
    if (!node.has(name)) return x;
    const Bindings outputs = lower_in_place(node.scope, node.body(name), {Binding::of(x)});
    require(outputs.size() == 1, name, " must have one output");
    return tensor_of(node.graph, outputs[0]);
  };
  const Term weights = modified("score_mod", attention.scores().cast(precision)).then(Softmax{3});
  return attention.weigh(modified("prob_mod", weights)).cast(type);
}

Term lower_rotary_embedding(Lowering& node) {
  const Term positions = node.optional_input(3);
  const auto angles = [&](size_t index) {
    return positions ? node.input(index).gather(0, positions) : node.input(index);
  };
  const Term x = headed_input(node, 0, "num_heads");
  const int64_t rotated = node.integer("rotary_embedding_dim", 0);
  const Term cos = angles(1);
  require(!conflict(cos.dim(-1) * 2, rotated == 0 ? x.dim(3) : rotated), "cosines of shape ", cos->shape,
          " do not have one number for each pair that is rotated");
  const Term y = rotate(x, cos, angles(2), node.flag("interleaved"));
  return node.input(0).rank() == 3 ? join_heads(y) : y;
}

/// A state [batch, heads, key depth, value depth] takes in each token's key and value, and is read by its query.
Term lower_linear_attention(Lowering& node) {
  using Rule = std::pair<bool, bool>;
  const Rule rule = node.choice<Rule>(
      "update_rule",
      {{"gated_delta", {true, true}}, {"gated", {true, false}}, {"delta", {false, true}}, {"linear", {false, false}}});
  node.ignore("chunk_size");
  const int64_t heads = node.integer("kv_num_heads");
  const auto operand = [&](size_t index, int64_t count) {
    return split_heads(node.input(index).cast(DataType::Float32), count);
  };
  const Term queries = operand(0, node.integer("q_num_heads"));
  const Term keys = operand(1, heads);
  const Term values = operand(2, heads);
  const Term decay = rule.first ? operand(4, heads).unary(UnaryKind::Exp) : Term();
  const Term rate = rule.second ? operand(5, node.input(5).dim(-1).number()) : Term();
  const Term past = node.has_input(3)
                        ? node.input(3)
                        : node.input(0).scalar(0).expand(keys.sizes(0, 2).concat(0, {keys.size(3), values.size(3)}));

  const auto build_trip = [&](BodyBuilder& body, Term trip, const Bindings& carried) {
    const auto row = [&](Term x) { return body.capture(x).gather(2, trip.unsqueeze({0})); };
    Term state = tensor_of(body.graph(), carried[0]);
    if (decay) state = state * row(decay).move_axis(2, 3);
    const Term key = row(keys);
    const Term value = rate ? row(rate) * (row(values) - key.matmul(state)) : row(values);
    state = state + key.move_axis(2, 3) * value;
    return LoopValues{{Binding::of(state)}, {grouped_product(row(queries), state).flatten(1, 4)}};
  };
  const LoopValues results = build_counted_loop(keys.size(2), {Binding::of(past.cast(DataType::Float32))}, build_trip);
  node.set_output(1, tensor_of(node.graph, results.carried[0]).cast(past.type()));
  return (results.scanned[0].move_axis(0, 1) * read_scale(node, queries)).cast(node.input(0).type());
}

constexpr Operator kOperators[] = {
    {"Attention", lower_attention},
    {"LinearAttention", lower_linear_attention},
    {"RotaryEmbedding", lower_rotary_embedding},
    {"ai.onnx.preview.FlexAttention", lower_flex_attention},
    {"com.microsoft.LinearAttention", lower_linear_attention, "as the standard operator"},
};

}  // namespace

Term split_heads(Term x, int64_t heads) {
  require(x.rank() == 3 && heads > 0, "shape ", x->shape, " cannot be split into ", heads, " heads");
  return x.unflatten(2, {heads, -1}).move_axis(2, 1);
}

Term join_heads(Term x) { return x.move_axis(1, 2).flatten(2, 4); }

float read_scale(Lowering& node, Term queries) {
  const float scale = node.real("scale", 0);
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(queries.dim(-1).number()));
}

Term rotate(Term x, Term cos, Term sin, bool interleaved) {
  require(cos.rank() == 3 && sin.rank() == 3, "angles of shape ", cos->shape, " do not have 3 axes");
  return x.then(Rotary{interleaved}, {cos.unsqueeze({1}), sin.unsqueeze({1})});
}

void Attending::prepend(Term past_keys, Term past_values, bool is_causal) {
  require(!past_keys == !past_values, "past keys and past values must come together");
  // The IR lines the last query up with the last key, which is the same only if there is a new key for each query.
  causal = is_causal && queries.dim(2) == keys.dim(2);
  if (past_keys) {
    keys = past_keys.concat(2, {keys});
    values = past_values.concat(2, {values});
  }
  if (is_causal && !causal) hide(causally_visible(*this, past_keys ? past_keys.size(2) : keys.ints({0})));
}

void Attending::add_to_scores(Term bias) { mask = mask ? mask + bias : bias; }

void Attending::hide(Term visible, float penalty) {
  add_to_scores(visible.select(queries.scalar(0), queries.scalar(penalty)));
}

Term Attending::padded_to_keys(Term bias) const {
  if (bias.dim(-1) == keys.dim(2)) return bias;
  const Term widths = bias.ints({0}).concat(0, {keys.size(2) - bias.size(-1)});
  return bias.then(Pad{{bias.axis(-1)}}, {widths, bias.scalar(-kInfinity)});
}

Term Attending::scores() const { return grouped_product(queries * scale, keys.move_axis(-1, -2)); }

Term Attending::capped_scores() const {
  return softcap == 0 ? scores() : (scores() / softcap).unary(UnaryKind::Tanh) * softcap;
}

Term Attending::masked_scores() const {
  Attending all = *this;
  if (causal) all.hide(causally_visible(*this, keys.size(2) - queries.size(2)));
  return all.mask ? capped_scores() + all.mask : capped_scores();
}

Term Attending::weights() const {
  const Term masked = masked_scores();
  const Term weights = masked.then(Softmax{3});
  if (!zero_masked_rows || !mask) return weights;
  return masked.reduce(ReduceKind::Max, {3}).binary(BinaryKind::Equal, -kInfinity).select(weights.scalar(0), weights);
}

Term Attending::weigh(Term weights) const { return grouped_product(weights, values); }

Term Attending::result() const {
  if (softcap != 0) return weigh(weights());
  return queries.then(Attention{scale, causal, zero_masked_rows}, {keys, values, mask});
}

std::span<const Operator> attention_operators() { return kOperators; }

}  // namespace ferrule::onnx
