#pragma once

#include "backends/cpu/draft.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/work.h"
#include "ops/attention.h"

namespace ferrule::cpu {

/// For each of Attention's inputs, its position in a Call.
using AttentionPositions = std::array<size_t, Attention::kInputCount>;

/// What the two ways to run an attention share: finding a head's operands, and all that lies between its two products.
/// A query visits only the keys that its place lets it see, so a causal mask or a window is never built.
class Heads {
 public:
  /// The most queries in one call.
  static constexpr int64_t kMostQueries = 24;

  /// Floats, float16 or int8, with strides in bytes.
  struct Cache {
    const std::byte* data;
    int64_t key_stride;
    int64_t depth_stride;
  };

  struct Head {
    Source queries;
    Cache keys;
    Cache values;
    /// Null if absent.
    const std::byte* bias;
    const std::byte* visible;
    KeyBand band;
    float sink;
    Target out;
  };

  Heads(const Kernels& kernels, const Attention& op, const AttentionPositions& positions, const Planning& planning);

  Head find(const Call& call, int64_t batch, int64_t head) const;
  /// The keys whose products some of these queries need, and those that may get a weight from them.
  static Range keys_in_band(const Head& head, Range queries) {
    return {head.band.begin(queries.begin), head.band.end(queries.end - 1)};
  }
  Range keys_weighed(const Head& head, Range queries) const {
    return weighs_outside_band() ? Range{0, head.band.length()} : keys_in_band(head, queries);
  }

  /// Rows of a cache that is not of floats, as floats.
  void widen(Source from, Target to, int64_t rows, int64_t columns) const;

  /// The scratch memory that `weigh` needs.
  int64_t mask_bytes() const;
  /// Turns the products into weights for all of `keys`, and gives the factors that would make each query's sum to 1.
  /// A row of `products` starts at key 0.
  void weigh(const Head& head, Range queries, Range keys, Target products, float* factors, std::byte* masks) const;
  /// Finishes results that are the sums of the values with those weights.
  void finish(const Head& head, Range queries, Range keys, Source weights, const float* factors) const;

  const Kernels& kernels;
  /// Of the output.
  const int64_t batch;
  const int64_t count;
  const int64_t queries;
  const int64_t value_depth;
  /// The room in the cache, of which a run may use less.
  const int64_t keys;
  const int64_t depth;
  const Number cache_type;
  /// How many heads in turn read the same keys and values.
  int64_t group;
  double flops;

 private:
  bool has(size_t input) const { return positions_[input] != kAbsent; }
  /// Whether one element of a mask stands for all the keys.
  bool repeats(size_t mask) const { return has(mask) && keys > 1 && strides_[mask][3] == 0; }
  /// Whether the keys outside a query's band may still get a weight.
  bool weighs_outside_band() const { return op_.is_banded() && op_.hidden_score != -kInfinity; }
  bool builds_visible_rows() const { return repeats(Attention::kVisible) || weighs_outside_band(); }
  int64_t bias_row_bytes() const { return repeats(Attention::kBias) ? round_up(keys * 4, kAlignment) : 0; }
  bool sees(const Head& head, int64_t query, int64_t key) const;
  /// The rows of the masks from a query on, and from a key on. Those that are built in `row` serve only that query.
  Source bias_from(const Head& head, int64_t query, int64_t key, std::byte* row) const;
  Source visible_from(const Head& head, int64_t query, int64_t key, std::byte* row) const;
  void cap(Target products, int64_t rows, Range in_band) const;
  void leave_out_hidden_values(const Head& head, Range queries, Range keys, Source weights, Target out) const;

  Attention op_;
  AttentionPositions positions_;
  /// For the keys and the values: how many heads share each of theirs.
  std::array<int64_t, Attention::kValues + 1> sharing_{};
  /// In bytes, as if each input had four axes.
  std::array<Shape, Attention::kInputCount> strides_;
  Shape out_strides_;
};

/// As for a prompt: the keys and values are packed, and multiplied by blocks of queries.
Step plan_many_queries(const Heads& heads, int threads);
/// As when a decoder adds a token or checks drafts: they are read where they lie. The keys' last axis must be dense.
Step plan_few_queries(const Heads& heads, int threads);

}  // namespace ferrule::cpu
