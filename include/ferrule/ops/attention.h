#pragma once

#include "ferrule/ops/op.h"

namespace ferrule {

/// softmax(scale * q k' + mask) v. Inputs: q [batch, heads, queries, depth], k [batch, kv heads, keys, depth],
/// v [batch, kv heads, keys, value depth], and an optional float mask that broadcasts to [batch, heads, queries, keys].
/// Consecutive heads share a key-value head. A key-value cache is a Concat before k and v.
struct Attention {
  float scale = 1;
  /// Query `i` sees the keys up to `i + keys - queries`.
  bool causal = false;
  /// Whether a query that sees no key gives zeros, or NaN as a plain softmax does.
  bool zero_masked_rows = false;
  FERRULE_OP(Attention, scale, causal, zero_masked_rows);
};

/// Rotary position embedding. Inputs: x [..., depth], and cos and sin [..., pairs], whose leading axes broadcast to
/// those of x. The first `2 * pairs` elements of each row are rotated in pairs, and the rest are kept.
struct Rotary {
  /// Whether a pair is two neighbours, or element `i` with element `i + pairs`.
  bool interleaved = false;
  FERRULE_OP(Rotary, interleaved);
};

}  // namespace ferrule
