#pragma once

#include <limits>

#include "ferrule/ops/op.h"

namespace ferrule {

/// softmax(scale * q k' + bias) v, over the keys that each query sees. Consecutive heads share a key-value head, and a
/// KV cache is a Concat or an UpdateCache before k and v.
///
///   kQueries    [batch, heads, queries, depth]
///   kKeys       [batch, kv heads, keys, depth], whose batch may be 1
///   kValues     [batch, kv heads, keys, value depth], likewise
///   kBias       floats that broadcast to the scores, [batch, heads, queries, keys]
///   kVisible    bools that broadcast to the scores. A false one hides the key from the query.
///   kLengths    int64 [batch] or [1]: how many of the keys are in use. The rest do not count at all.
///   kPositions  int64 [batch] or [1]: the first query's place among the keys; by default the last query has the last.
///   kSinks      floats [heads] or [1]: the score of one more key, whose value is zero
///
/// All from kBias on are optional. Hiding selects, where a bias only adds: a NaN or an infinity in a hidden key never
/// reaches a result, and nor does one in a hidden value that gets no weight.
struct Attention {
  enum Input : size_t { kQueries, kKeys, kValues, kBias, kVisible, kLengths, kPositions, kSinks, kInputCount };

  float scale = 1;
  /// Whether the keys after a query's place are hidden from it.
  bool causal = false;
  /// Whether a query that sees no key gives zeros, or NaN as a plain softmax does.
  bool zero_masked_rows = false;
  /// If not negative, the keys more than this many places before or after a query are hidden from it.
  int64_t left_window = -1;
  int64_t right_window = -1;
  /// The score that a hidden key gets, before the bias is added. If it is finite, a query that sees no key weighs all.
  float hidden_score = -std::numeric_limits<float>::infinity();
  /// If not 0, each scaled product `x` becomes `softcap * tanh(x / softcap)`.
  float softcap = 0;
  /// Whether weights that are NaN, for any reason, become zeros, as in PyTorch's exports.
  bool zero_nan_weights = false;
  /// Whether the other inputs may also be larger than the queries along an axis, as in the operators spelled out.
  bool broadcasts_queries = false;
  FERRULE_OP(Attention, scale, causal, zero_masked_rows, left_window, right_window, hidden_score, softcap,
             zero_nan_weights, broadcasts_queries);

  /// Whether a query's place hides any keys from it.
  bool is_banded() const { return causal || left_window >= 0 || right_window >= 0; }
  /// How many places after its own a query sees; negative for all.
  int64_t look_ahead() const { return causal ? 0 : right_window; }
};

/// A KV cache with new rows written into it. Both are real or plain int8, and the result has the cache's type.
///
///   kCache   [batch, heads, room, depth]
///   kUpdate  [batch, heads, rows, depth]
///   kStarts  int64 [batch] or [1]: where the first new row goes. Rows that do not fit fail the run.
///   kRoom    optional, one integer: the cache is first padded with rows of zeros, up to this many
///   kInUse   optional, int64 [1]: the new rows must lie within this many, where the rest are only spare room
struct UpdateCache {
  enum Input : size_t { kCache, kUpdate, kStarts, kRoom, kInUse };
  FERRULE_OP(UpdateCache);
};

/// Rotary position embedding. Inputs: x [..., depth], and cos and sin [..., pairs], whose leading axes broadcast to
/// those of x. The first `2 * pairs` elements of each row are rotated in pairs, and the rest are kept.
struct Rotary {
  /// Whether a pair is two neighbours, or element `i` with element `i + pairs`.
  bool interleaved = false;
  FERRULE_OP(Rotary, interleaved);
};

}  // namespace ferrule
