#pragma once

#include "formats/onnx/lowering.h"

// What the standard attention operators share with ONNX Runtime's.
namespace ferrule::onnx {

/// Between [batch, tokens, heads * depth] and [batch, heads, tokens, depth].
Term split_heads(Term x, int64_t heads);
Term join_heads(Term x);

/// The attribute `scale`, for which 0 means one over the root of the queries' depth.
float read_scale(Lowering& node, Term queries);

/// Rotates `x` [batch, heads, tokens, depth] by angles [batch, tokens, pairs].
Term rotate(Term x, Term cos, Term sin, bool interleaved);

/// The operands of an attention, each [batch, heads, tokens, depth], with the masks as they are gathered.
struct Attending {
  Term queries;
  Term keys;
  Term values;
  float scale = 1;
  /// If not 0, the scores go through `softcap * tanh(score / softcap)` before they are masked.
  float softcap = 0;
  bool zero_masked_rows = false;
  /// What is added to the scores. May be null.
  Term mask;
  bool causal = false;

  /// Puts earlier keys and values, which may be null, before the new ones. If `is_causal`, each query then sees those
  /// and the new keys up to its own position.
  void prepend(Term past_keys, Term past_values, bool is_causal);
  void add_to_scores(Term bias);
  /// Adds `penalty` to the scores where `visible`, which broadcasts to them, is false.
  void hide(Term visible, float penalty = -kInfinity);
  /// Makes the last axis of a mask as long as the keys, which hides those that it did not reach.
  Term padded_to_keys(Term bias) const;

  /// The steps on the way to the result, each [batch, heads, queries, keys].
  Term scores() const;
  Term capped_scores() const;
  Term masked_scores() const;
  Term weights() const;
  /// The sum of the values with these weights.
  Term weigh(Term weights) const;

  /// One Attention node, where that can express it.
  Term result() const;
};

}  // namespace ferrule::onnx
