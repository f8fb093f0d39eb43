#pragma once

#include <map>
#include <unordered_map>

#include "ferrule/objects.h"
#include "ops/shared.h"
#include "ops/term.h"

// Operators on a vocabulary.
namespace ferrule {

/// From keys to their positions. A number's key is its bytes, as an int64 or a double.
using Vocabulary = std::unordered_map<std::string, int64_t>;

/// The int64 position of each element among the keys. That of any other is -1, or with `is_strict` an error.
struct Lookup {
  Shared<Vocabulary> keys;
  bool is_strict = false;
  static constexpr OpKind kKind = OpKind::Random;
  FERRULE_OP(Lookup, keys, is_strict);
};

/// Of equal keys, the last counts. NaN equals NaN here.
Term positions_among(const Tensor& keys, Term x, bool is_strict = false);
/// Gives each element the value of its key, or `fallback`.
Term look_up(const Tensor& keys, const Tensor& values, Term x, Term fallback);

/// A trie of n-grams, whose root is node 0.
struct Ngrams {
  /// From a node and a token to the next node.
  std::map<std::pair<int64_t, int64_t>, int64_t> edges;
  /// For each node: where the n-gram that ends there is counted, or -1.
  Ints columns{-1};

  void add(std::span<const int64_t> tokens, int64_t column);
};

/// [rows, tokens] to float32 [rows, width]: how often each n-gram occurs, with up to `max_skip` tokens between its own.
struct CountNgrams {
  Shared<Ngrams> ngrams;
  int64_t width = 0;
  int64_t max_skip = 0;
  FERRULE_OP(CountNgrams, ngrams, width, max_skip);
};

}  // namespace ferrule
