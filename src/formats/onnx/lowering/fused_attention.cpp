#include "base/arithmetic.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/normalization.h"
#include "formats/onnx/lowering/attention.h"
#include "formats/onnx/lowering/quantization.h"
#include "formats/onnx/lowering/shared.h"
#include "formats/onnx/operators.h"
#include "ops/compositions.h"
#include "tensor/types.h"

// The attention operators that ONNX Runtime's optimiser and its builder of language models write.
namespace ferrule::onnx {
namespace {

using enum BinaryKind;

/// Which keys a padding mask leaves visible. It has a flag for each key, or for each query and key; or it is a vector
/// of where each batch entry's keys end, which another of where they start may follow.
Term unpadded_keys(Term mask, Attending& attention) {
  mask = mask.cast(DataType::Int64);
  if (mask.rank() == 2 || mask.rank() == 3)
    return mask.scalar(0).binary(Less, mask).unsqueeze(iota(1, 5 - std::ssize(mask->shape)));
  if (mask.rank() != 1) refuse("a padding mask of shape ", mask->shape, " is not supported");
  const Term batch = attention.queries().size(0);
  const Term rows = mask.reshape(mask.ints({-1}).concat(0, {batch}));
  const Term bounds = rows.expand(mask.ints({2}).concat(0, {batch})).with_trailing_axes(5);
  const Term ends = bounds.slice(0, 0, 1).squeeze({0});
  const Term starts = bounds.slice(0, 1, 2).squeeze({0}) * (rows.size(0) - 1.0);
  const Term positions = attention.keys().size(2).range();
  return starts.binary(LessEqual, positions).binary(And, positions.binary(Less, ends));
}

/// The part that Attention, QAttention and MultiHeadAttention share. All but `attention` may be null.
Term attend(Lowering& node, Attending& attention, Term past_keys, Term past_values, Term padding, Term bias) {
  attention.op.scale = read_scale(node, attention.queries());
  attention.op.causal = node.flag("unidirectional");
  attention.prepend(past_keys, past_values);
  // These operators add to the scores of padding, so a row of nothing but padding still tells its keys apart.
  const Term penalty = attention.queries().scalar(node.real("mask_filter_value", -10000));
  if (padding) attention.add_to_scores(unpadded_keys(padding, attention).select(penalty.scalar(0), penalty));
  if (bias) attention.add_to_scores(bias);
  return join_heads(attention.attend());
}

/// `projected` holds the queries, keys and values side by side. The past and the present stack keys on values.
Term self_attention(Lowering& node, Term projected, Term padding, Term past, Term bias) {
  node.expect("do_rotary", 0);
  node.ignore("rotary_embedding_dim");
  node.expect("past_present_share_buffer", 0);
  const Ints sizes = node.integers("qkv_hidden_sizes");
  const Values parts = split(projected, projected.axis(-1), 3, sizes.empty() ? Term() : node.ints(sizes));
  const auto heads = [&](size_t k) { return split_heads({node.graph, parts[k]}, node.integer("num_heads")); };
  const auto half = [&](int64_t k) { return past ? past.slice(0, k, k + 1).squeeze({0}) : Term(); };
  Attending attention{heads(0), heads(1), heads(2)};
  const Term y = attend(node, attention, half(0), half(1), padding, bias);
  if (node.wants(1)) node.set_output(1, attention.keys().unsqueeze({0}).concat(0, {attention.values().unsqueeze({0})}));
  return y;
}

Term lower_attention(Lowering& node) {
  return self_attention(node, node.input(0).matmul(node.input(1), node.optional_input(2)), node.optional_input(3),
                        node.optional_input(4), node.optional_input(5));
}

Term lower_quantized_attention(Lowering& node) {
  const Term projected = scaled_product(node.input(0), node.input(3), node.optional_input(6), node.input(1),
                                        node.input(4), node.optional_input(7), node.input(2));
  return self_attention(node, projected, node.optional_input(5), node.optional_input(8), {});
}

Term lower_multi_head_attention(Lowering& node) {
  const auto unpacked = [](Term x, int64_t k) { return x.slice(3, k, k + 1).flatten(2, 5); };
  std::array<Term, 3> parts{node.input(0), node.optional_input(1), node.optional_input(2)};
  if (parts[0].rank() == 5) {
    parts = {unpacked(parts[0], 0), unpacked(parts[0], 1), unpacked(parts[0], 2)};
  } else if (node.input(1).rank() == 5) {
    parts = {parts[0], unpacked(parts[1], 0), unpacked(parts[1], 1)};
  }
  require(parts[2] != nullptr, "the values are missing");

  const Term bias = node.optional_input(3);
  Term start = node.ints({0});
  for (Term& part : parts) {
    if (part.rank() == 4) continue;  // The keys or values of an earlier cross attention, bias and all.
    const Term end = start + part.size(-1);
    part = split_heads(bias ? part + bias.slice(0, start, end) : part, node.integer("num_heads"));
    start = end;
  }
  Attending attention{parts[0], parts[1], parts[2]};
  const Term y = attend(node, attention, node.optional_input(6), node.optional_input(7), node.optional_input(4),
                        node.optional_input(5));
  node.set_output(1, attention.keys());
  node.set_output(2, attention.values());
  return y;
}

/// Puts the new keys or values after the first `kept` [batch] rows of their cache, and gives the cache that results.
Term append(Term& fresh, Term past, Term kept, Term total) {
  return past ? fresh = past.then(UpdateCache{}, {fresh, kept, total}) : fresh;
}

/// How many of the latest rows a sliding cache holds after `tokens`. When it is full, it drops all but a window.
Term rows_held(Term tokens, Term room, int64_t window) {
  const Term step = room - static_cast<double>(window - 1);
  return tokens - ((tokens - room).binary(Max, 0) + step - 1.0) / step * step;
}

/// As `append`, but the result keeps only the rows from `dropped` [batch] on.
Term append_and_slide(Term& fresh, Term past, Term kept, Term dropped, Term room) {
  append(fresh, past, kept, room + fresh.size(2));
  const Term rows = (dropped.unsqueeze({1}) + room.range()).binary(Min, fresh.size(2) - 1.0);
  return fresh.then(Gather{.axis = 2, .batch_axes = 1}, {rows});
}

/// For a cache of int8, the scales [kv heads, 1, depth or 1] of its keys or its values; else null.
Term read_cache_scales(Lowering& node, std::string_view attribute, size_t index) {
  const bool by_channel = node.string(attribute, "NONE") == "PER_CHANNEL";
  if (!node.choice<bool>(attribute, {{"NONE", false}, {"PER_TENSOR", true}, {"PER_CHANNEL", true}})) return {};
  const Ints shape{node.integer("kv_num_heads"), 1, -1};
  const Term given = node.input(index).cast(DataType::Float32);
  return by_channel ? given.reshape(shape) : given.reshape(Ints{1, 1, 1}).expand(node.ints({shape[0], 1, 1}));
}

/// `x` [batch, heads, tokens, depth] times such scales, which are cheaper to apply there than to the cache.
Term scale_groups(Term x, Term scales) {
  return (x.unflatten(1, {scales.dim(0).number(), -1}) * scales.unsqueeze({1}).cast(x.type())).flatten(1, 3);
}

Attending read_grouped_heads(Lowering& node) {
  const int64_t heads = node.integer("num_heads");
  const int64_t shared = node.integer("kv_num_heads");
  if (node.has_input(1)) {
    return {split_heads(node.input(0), heads), split_heads(node.input(1), shared), split_heads(node.input(2), shared)};
  }
  const int64_t keys_end = checked_add(heads, shared);
  const Term all = split_heads(node.input(0), checked_add(keys_end, shared));
  return {all.slice(1, 0, heads), all.slice(1, heads, keys_end), all.slice(1, keys_end, INT64_MAX)};
}

Term lower_group_query_attention(Lowering& node) {
  Attending attention = read_grouped_heads(node);
  attention.op.scale = read_scale(node, attention.queries());
  attention.op.softcap = node.real("softcap", 0);
  node.expect("qk_output", 0);
  attention.op.causal = node.flag("causal", true);
  // The window counts the query's own key.
  const int64_t window = node.integer("local_window_size", -1);
  attention.op.left_window = window <= 0 ? -1 : window - 1;
  attention.op.zero_masked_rows = true;
  const bool is_smooth = node.integer("smooth_softmax", 0) == 1;
  if (node.has_input(11) || is_smooth) {
    attention.inputs[Attention::kSinks] =
        node.has_input(11) ? node.input(11) : attention.queries().scalar(0).unsqueeze({0});
  }
  const Normalize head_norm{{3}, node.real("qk_norm_epsilon", 1e-6F), false};
  if (node.has_input(14)) {
    attention.queries() = attention.queries().then(head_norm, {node.input(14)});
    attention.keys() = attention.keys().then(head_norm, {node.input(15)});
  }

  // Each batch entry has its own number of earlier tokens. A first prompt may be padded, and then it has none.
  const Term tokens = attention.queries().size(2);
  const Term total = node.input(6).cast(DataType::Int64).reshape(Ints{1});
  const Term lengths = node.input(5).cast(DataType::Int64).reshape(Ints{-1}) + 1.0;
  const Term earlier = (lengths.unsqueeze({1}) - tokens).binary(Max, 0);
  const Term positions = earlier + tokens.range();
  const bool interleaved = node.flag("rotary_interleaved");
  for (const size_t index : {7, 8, 9}) node.ignore_input(index);
  if (node.flag("do_rotary")) {
    Term rows = positions;
    if (const Term given = node.optional_input(9)) {
      // A first prompt counts on from the very first position that is given.
      const Term first = given.reshape(Ints{-1}).slice(0, 0, 1);
      rows = total.binary(Equal, tokens).select(first + tokens.range(), given);
    }
    for (Term* x : {&attention.queries(), &attention.keys()}) {
      // A layer that shares another's cache has no keys of its own.
      const Term own = x->dim(2) == rows.dim(-1) ? rows : rows.slice(-1, node.ints({0}), x->size(2));
      *x = rotate(*x, node.input(7).gather(0, own), node.input(8).gather(0, own), interleaved);
    }
  }

  const Term key_scales = read_cache_scales(node, "k_quant_type", 12);
  const Term value_scales = read_cache_scales(node, "v_quant_type", 13);
  const ElementType whole_bytes(DataType::Int8, 1, 0);
  require(!key_scales == !value_scales, "the keys and the values must both be quantised, or neither");
  if (key_scales) {
    node.expect("kv_cache_bit_width", 8);
    if (node.input(3).type() != DataType::Int8) refuse("a cache of ", node.input(3).type(), " is not supported");
    const auto quantized = [&](Term x, Term scales) {
      return (x.cast(DataType::Float32) / scales).cast(whole_bytes).then(Reinterpret{DataType::Int8});
    };
    attention.queries() = scale_groups(attention.queries(), key_scales);
    attention.keys() = quantized(attention.keys(), key_scales);
    attention.values() = quantized(attention.values(), value_scales);
  } else {
    node.expect("kv_cache_bit_width", 0);
  }

  Term kept = earlier.squeeze({1});
  Term in_use = lengths;
  if (node.flag("sliding_window_cache")) {
    require(window > 0 && attention.op.causal, "a sliding cache needs a causal window");
    if (node.has_input(10)) refuse("a bias is not supported with a sliding cache");
    const Term room = node.input(3).size(2).binary(Max, static_cast<double>(window));
    kept = rows_held(kept, room, window);
    in_use = kept + tokens;
    const Term dropped = in_use - rows_held(lengths, room, window);
    node.set_output(1, append_and_slide(attention.keys(), node.input(3), kept, dropped, room));
    node.set_output(2, append_and_slide(attention.values(), node.input(4), kept, dropped, room));
  } else {
    node.set_output(1, append(attention.keys(), node.optional_input(3), kept, total));
    node.set_output(2, append(attention.values(), node.optional_input(4), kept, total));
  }

  attention.inputs[Attention::kLengths] = window == 0 ? in_use * 0.0 : in_use;
  attention.inputs[Attention::kPositions] = kept;
  if (const Term bias = node.optional_input(10)) attention.add_to_scores(attention.padded_to_keys(bias));
  if (!key_scales) return join_heads(attention.attend());
  for (Term* x : {&attention.keys(), &attention.values()}) *x = x->then(Reinterpret{whole_bytes});
  return join_heads(scale_groups(attention.attend(), value_scales));
}

Term lower_rotary_embedding(Lowering& node) {
  node.expect("is_packed_batching", 0);
  if (node.real("scale", 1) != 1) refuse("a scale other than 1 is not supported");
  Term x = node.input(0);
  const Term cos = node.input(2);
  const int64_t rotated = node.integer("rotary_embedding_dim", 0);
  const int64_t heads = node.integer("num_heads", 0);
  require(x.rank() == 3 || x.rank() == 4, "shape ", x->shape, " does not have 3 or 4 axes");
  if (x.rank() == 3) x = split_heads(x, rotated > 0 ? heads : (x.dim(2) / (cos.dim(-1) * 2)).number());

  // A vector holds only the first token's position.
  const Term given = node.input(1);
  const Term positions = given.rank() == 2 ? given : (given + x.size(2).range()).unsqueeze({0});
  const auto angles = [&](Term table) {
    return (rotated > 0 ? table.slice(-1, 0, rotated / 2) : table).gather(0, positions);
  };
  const Term y = rotate(x, angles(cos), angles(node.input(3)), node.flag("interleaved"));
  return node.input(0).rank() == 3 ? join_heads(y) : y;
}

constexpr Operator kOperators[] = {
    {"com.microsoft.Attention", lower_attention, "no rotation, no cache of a fixed size"},
    {"com.microsoft.GroupQueryAttention", lower_group_query_attention, "no cache of 4 bits or of float8"},
    {"com.microsoft.MultiHeadAttention", lower_multi_head_attention, "no cache of a fixed size"},
    {"com.microsoft.QAttention", lower_quantized_attention, "no rotation, no cache of a fixed size"},
    {"com.microsoft.RotaryEmbedding", lower_rotary_embedding, "no packed batches"},
};

}  // namespace

std::span<const Operator> fused_attention_operators() { return kOperators; }

}  // namespace ferrule::onnx
