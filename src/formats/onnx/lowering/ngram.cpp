#include <algorithm>

#include "formats/onnx/operators.h"
#include "ops/lookup.h"
#include "tensor/elements.h"

namespace ferrule::onnx {
namespace {

/// `pool` holds the n-grams in order of length.
CountNgrams read_ngrams(Lowering& node, const Ints& pool) {
  const Ints columns = node.integers("ngram_indexes");
  require(!columns.empty() && std::ranges::min(columns) >= 0 && std::ranges::max(columns) < INT32_MAX,
          "ngram_indexes are missing or out of range");
  const int64_t shortest = node.integer("min_gram_length");
  const int64_t longest = node.integer("max_gram_length");
  Ints starts = node.integers("ngram_counts");
  starts.push_back(std::ssize(pool));
  require(std::ranges::is_sorted(starts) && starts[0] == 0, "ngram_counts do not divide the pool");

  Ngrams ngrams;
  auto column = columns.begin();
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    for (int64_t first = starts[length - 1]; first < starts[length]; first += length, ++column) {
      require(first + length <= starts[length] && column != columns.end(),
              "the pool does not suit its counts and indexes");
      if (length >= shortest && length <= longest) ngrams.add(std::span(pool).subspan(first, length), *column);
    }
  }
  return {std::move(ngrams), std::ranges::max(columns) + 1, std::max<int64_t>(node.integer("max_skip_count"), 0)};
}

Term lower_tf_idf_vectorizer(Lowering& node) {
  Term tokens = node.input(0).with_rank(2);
  Ints pool = node.integers("pool_int64s");
  if (tokens.type() == DataType::String) {
    // A word's number is its last position in the pool.
    const Tensor words = node.list("pool_strings");
    require(static_cast<bool>(words), "pool_strings are missing");
    tokens = positions_among(words, tokens);
    pool.clear();
    for (const std::string& word : strings_of(words)) pool.push_back(tokens->producer->as<Lookup>()->keys->at(word));
  }
  Term y = tokens.cast(DataType::Int64).then(read_ngrams(node, pool));

  using Mode = std::pair<bool, bool>;
  const auto [counted, weighted] =
      node.choice<Mode>("mode", {{"TF", {true, false}}, {"IDF", {false, true}}, {"TFIDF", {true, true}}});
  if (!counted) y = y.unary(UnaryKind::Sign);
  if (const Term weights = node.floats(node.reals("weights")); weighted && weights.dim(0) != 0) y = y * weights;
  return node.input(0).rank() == 1 ? y.squeeze({0}) : y;
}

constexpr Operator kOperators[] = {{"TfIdfVectorizer", lower_tf_idf_vectorizer}};

}  // namespace

std::span<const Operator> ngram_operators() { return kOperators; }

}  // namespace ferrule::onnx
