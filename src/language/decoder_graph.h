#pragma once

#include "formats/model_file.h"

namespace ferrule::language {

/// A decoder's graph, rewritten so that a token costs as little as it can. It computes what the file's does.
///
/// - A KV cache to which the file appends grows in place: see cache_rewriter.h.
/// - Only the last few positions go through the layers after the last attention.
///
/// A plan depends on the shapes of the inputs that the graph reads. So if nothing reads kEarlier or kMask any more, one
/// plan serves every token. Else the few nodes that do, such as those that build a mask, are planned apart.
struct DecoderGraph {
  /// All are int64. The states follow them, and the outputs are the logits and then the states.
  enum Input : size_t {
    /// [1, new tokens] each.
    kTokens,
    kPositions,
    /// [1] each: the count of tokens before the new ones, and with them.
    kStart,
    kEnd,
    /// [1, all tokens] of ones.
    kMask,
    /// These have no elements, and only give a size: [earlier tokens, 0] and [rows of logits, 0].
    kEarlier,
    kWanted,
    kFirstState,
  };

  struct State {
    DataType type;
    /// With no tokens yet. It starts as zeros.
    Shape shape;
    /// Whether it is such a cache, whose room is its axis 2.
    bool grows = false;
    /// Whether it is float16 where the file's is not, and so may overflow where that would not.
    bool is_narrowed = false;
  };

  /// Fails if the file is no decoder. On the host, a tied embedding's floats are held once, by an operator that devices
  /// lack.
  DecoderGraph(const ModelFile& file, DataType cache_type, bool is_on_host = true);

  Graph graph;
  std::vector<State> states;
  int64_t vocabulary;
  /// Whether a run can give the logits of more positions than the last.
  bool has_logits_for_each_token;
  /// The rows of the smallest table that is looked up by position.
  std::optional<int64_t> most_positions;
};

}  // namespace ferrule::language
