#pragma once

#include "graph/op.h"

namespace ferrule {

/// Attention whose memory is one matrix for each head, as in Gated DeltaNet: Yang and others, "Gated Delta Networks"
/// (2024). For each token in turn,
///
///     state = decay * state                          each row by its own factor, or all by one
///     state = state + key' * rate * (value - key * state)         or, with no rate, state + key' * value
///     result = query * state
///
///   kQueries  [batch, a multiple of the heads, tokens, key depth]: consecutive heads read one state
///   kKeys     [batch, heads, tokens, key depth]
///   kValues   [batch, heads, tokens, value depth]
///   kState    [batch, heads, key depth, value depth]
///   kDecay    optional, [batch, heads, tokens, key depth or 1]
///   kRate     optional, [batch, heads, tokens, 1]
///
/// All are float32. The outputs are the results, [batch, query heads, tokens, value depth], and the last state.
struct LinearAttention {
  enum Input : size_t { kQueries, kKeys, kValues, kState, kDecay, kRate };
  FERRULE_OP(LinearAttention);
};

}  // namespace ferrule
