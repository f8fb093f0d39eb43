#include "formats/onnx/lowering/attention.h"

#include <algorithm>
#include <cmath>

#include "ferrule/ops/attention.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "ferrule/ops/reshaping.h"
#include "formats/onnx/bodies.h"
#include "formats/onnx/linear_attention_loop.h"
#include "formats/onnx/operators.h"
#include "ops/linear_attention.h"

namespace ferrule::onnx {
namespace {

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
  const auto window = [&](std::string_view name) {
    const int64_t size = node.integer(name, -1);
    require(size >= -1, name, " is ", size, "; it must be -1, or not negative");
    return size;
  };
  attention.op = {.scale = read_scale(node, attention.queries()),
                  .causal = node.flag("is_causal"),
                  .zero_masked_rows = true,
                  .left_window = window("left_window_size"),
                  .right_window = window("right_window_size"),
                  .softcap = std::max(node.real("softcap", 0), 0.0F)};
  node.ignore("softmax_precision");  // A softmax never computes in less than float32.
  if (const Term lengths = node.optional_input(6)) {
    require(!node.has_input(4) && !node.has_input(5), "nonpad_kv_seqlen does not go with past keys and values");
    attention.inputs[Attention::kLengths] = lengths.flatten(0, std::ssize(lengths->shape));
  } else {
    attention.prepend(node.optional_input(4), node.optional_input(5));
  }
  node.set_output(1, attention.keys());
  node.set_output(2, attention.values());

  if (const Term mask = node.optional_input(3); mask && mask.type() == DataType::Bool) {
    attention.inputs[Attention::kVisible] = attention.padded_to_keys(mask);
  } else if (mask) {
    attention.add_to_scores(attention.padded_to_keys(mask.cast(attention.queries().type())));
  }

  constexpr std::array kSteps{&Attending::products, &Attending::capped_products, &Attending::scores,
                              &Attending::weights};
  const int64_t step = node.integer("qk_matmul_output_mode", 0);
  require(step >= 0 && step < std::ssize(kSteps), "qk_matmul_output_mode ", step, " is not defined");
  if (node.wants(3)) node.set_output(3, (attention.*kSteps[step])());
  return node.input(0).rank() == 3 ? join_heads(attention.attend()) : attention.attend();
}

Term lower_flex_attention(Lowering& node) {
  Attending attention{node.input(0), node.input(1), node.input(2)};
  attention.op.scale = read_scale(node, attention.queries());
  const ElementType type = attention.values().type();
  const DataType precision =
      node.data_type("softmax_precision", type == DataType::Float64 ? DataType::Float64 : DataType::Float32);
  if (!node.has("score_mod") && !node.has("prob_mod")) return attention.attend();

  const auto modified = [&](std::string_view name, Term x) {
    if (!node.has(name)) return x;
    const Bindings outputs = lower_in_place(node.scope, node.body(name), {Binding::of(x)});
    require(outputs.size() == 1, name, " must have one output");
    return tensor_of(node.graph, outputs[0]);
  };
  const Term weights = modified("score_mod", attention.products().cast(precision)).then(Softmax{3});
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

/// Each head of `x` several times in a row, up to `count` heads.
Term with_heads_repeated(Term x, int64_t count) {
  const int64_t own = x.dim(1).number();
  require(count % own == 0, count, " heads cannot share ", own);
  return own == count ? x : x.unsqueeze({2}).expand(x.ints({count / own, 1, 1})).flatten(1, 3);
}

Term linear_attention(Lowering& node, int64_t key_heads, int64_t heads) {
  using Rule = std::pair<bool, bool>;
  const Rule rule = node.choice<Rule>(
      "update_rule",
      {{"gated_delta", {true, true}}, {"gated", {true, false}}, {"delta", {false, true}}, {"linear", {false, false}}});
  node.ignore("chunk_size");
  const auto operand = [&](size_t index, int64_t count) {
    return split_heads(node.input(index).cast(DataType::Float32), count);
  };
  const Term values = operand(2, heads);
  const int64_t query_heads = node.integer("q_num_heads");
  const Term queries = with_heads_repeated(operand(0, query_heads), std::max(query_heads, heads));
  const Term keys = with_heads_repeated(operand(1, key_heads), heads);
  const Term decay = rule.first ? operand(4, heads).unary(UnaryKind::Exp) : Term();
  const Term rate = rule.second ? with_heads_repeated(operand(5, node.input(5).dim(-1).number()), heads) : Term();
  const Term past = node.has_input(3)
                        ? node.input(3)
                        : node.input(0).scalar(0).expand(keys.sizes(0, 2).concat(0, {keys.size(3), values.size(3)}));

  const Values inputs{queries, keys, values, past.cast(DataType::Float32), decay, rate};
  LinearAttentionResults made;
  if (node.wants(2)) {
    made = linear_attention_loop(node.graph, inputs, true);
    node.set_output(2, made.states.cast(past.type()));
  } else {
    made.results = {node.graph, node.graph.add(LinearAttention{}, inputs)};
    made.last_state = made.results.sibling(1);
  }
  node.set_output(1, made.last_state.cast(past.type()));
  return (join_heads(made.results) * read_scale(node, queries)).cast(node.input(0).type());
}

Term lower_linear_attention(Lowering& node) {
  const int64_t key_heads = node.integer("kv_num_heads");
  const int64_t value_heads = node.integer("v_num_heads", 0);
  return linear_attention(node, key_heads, value_heads == 0 ? key_heads : value_heads);
}

/// Here `kv_num_heads` counts the values' heads, and the keys' follow from their width.
Term lower_microsoft_linear_attention(Lowering& node) {
  const Dim depth = node.input(0).dim(-1) / node.integer("q_num_heads");
  return linear_attention(node, (node.input(1).dim(-1) / depth).number(), node.integer("kv_num_heads"));
}

constexpr Operator kOperators[] = {
    {"Attention", lower_attention},
    {"LinearAttention", lower_linear_attention},
    {"RotaryEmbedding", lower_rotary_embedding},
    {"ai.onnx.preview.FlexAttention", lower_flex_attention},
    {"com.microsoft.LinearAttention", lower_microsoft_linear_attention},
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

void Attending::prepend(Term past_keys, Term past_values) {
  require(!past_keys == !past_values, "past keys and past values must come together");
  // By default the last query has the place of the last key, which is the same if there is a new key for each query.
  if (op.is_banded() && queries().dim(2) != keys().dim(2)) {
    inputs[Attention::kPositions] = past_keys ? past_keys.size(2) : keys().ints({0});
  }
  if (!past_keys) return;
  keys() = past_keys.concat(2, {keys()});
  values() = past_values.concat(2, {values()});
}

void Attending::add_to_scores(Term bias) {
  Term& sum = inputs[Attention::kBias];
  sum = sum ? sum + bias : bias;
}

Term Attending::padded_to_keys(Term mask) {
  if (mask.dim(-1) == keys().dim(2)) return mask;
  const Term widths = mask.ints({0}).concat(0, {keys().size(2) - mask.size(-1)});
  return mask.then(Pad{{mask.axis(-1)}}, {widths, mask.scalar(mask.type() == DataType::Bool ? 0 : -kInfinity)});
}

Term Attending::attend() const { return inputs[0].then(op, Values(inputs.begin() + 1, inputs.end())); }

std::span<const Operator> attention_operators() { return kOperators; }

}  // namespace ferrule::onnx
