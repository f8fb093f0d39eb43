#pragma once

#include "formats/onnx/lowering.h"
#include "ops/definitions.h"

// What the standard attention operators share with ONNX Runtime's.
namespace ferrule::onnx {

/// Between [batch, tokens, heads * depth] and [batch, heads, tokens, depth].
Term split_heads(Term x, int64_t heads);
Term join_heads(Term x);

/// The attribute `scale`, for which 0 means one over the root of the queries' depth.
float read_scale(Lowering& node, Term queries);

/// Rotates `x` [batch, heads, tokens, depth] by angles [batch, tokens, pairs].
Term rotate(Term x, Term cos, Term sin, bool interleaved);

/// An Attention whose fields and inputs are being gathered.
struct Attending : AttentionSteps {
  /// Each is [batch, heads, tokens, depth].
  Attending(Term queries, Term keys, Term values) : AttentionSteps{{}, {queries, keys, values}} {}

  Term& queries() { return inputs[Attention::kQueries]; }
  Term& keys() { return inputs[Attention::kKeys]; }
  Term& values() { return inputs[Attention::kValues]; }

  /// Puts earlier keys and values, which may be null, before the new ones. The first query's place is just after them.
  void prepend(Term past_keys, Term past_values);
  void add_to_scores(Term bias);
  /// Makes the last axis of a mask as long as the keys, which hides those that it did not reach.
  Term padded_to_keys(Term mask);

  /// The Attention node.
  Term attend() const;
};

}  // namespace ferrule::onnx
