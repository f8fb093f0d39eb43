#pragma once

#include "formats/onnx/bodies.h"

namespace ferrule::onnx {

struct LinearAttentionResults {
  Term results;
  Term last_state;
  /// [batch, tokens, heads, key depth, value depth], if they were asked for.
  Term states;
};

/// A LinearAttention on these inputs, spelled out as a Loop over the tokens.
LinearAttentionResults linear_attention_loop(Graph& graph, const Values& inputs, bool gives_states);

}  // namespace ferrule::onnx
