#include <algorithm>

#include "ferrule/ops/indexing.h"
#include "formats/onnx/operators.h"

namespace ferrule::onnx {
namespace {

/// [batch, count]: how often each of `grams` [count, length] occurs in a row of `tokens`, with up to `max_skip` tokens
/// between its own. Every place is compared with every n-gram.
Term occurrences(Term tokens, Term grams, int64_t max_skip) {
  const Term strides = tokens.ints({grams.dim(1) == 1 ? 0 : max_skip}).binary(BinaryKind::Min, tokens.size(1)) + 1.0;
  const Term offsets = (strides.range().unsqueeze({1}) + 1.0) * grams.size(1).range();
  const Term positions = (tokens.size(1).range().with_trailing_axes(3) + offsets).flatten(0, 2).unsqueeze({1});
  const Term inside = positions.binary(BinaryKind::Less, tokens.size(1));
  const Term equal = tokens.gather(1, inside.select(positions, positions.scalar(0))).binary(BinaryKind::Equal, grams);
  const Term found = equal.binary(BinaryKind::And, inside).reduce(ReduceKind::Min, {3});
  return found.cast(DataType::Float32).reduce(ReduceKind::Sum, {1}).squeeze({1, 3});
}

Term lower_tf_idf_vectorizer(Lowering& node) {
  const Term tokens = node.input(0).cast(DataType::Int64).with_rank(2);
  const Term pool = node.ints(node.integers("pool_int64s"));
  const Ints columns = node.integers("ngram_indexes");
  require(!columns.empty() && *std::ranges::min_element(columns) >= 0, "ngram_indexes are missing or negative");
  const int64_t shortest = node.integer("min_gram_length");
  const int64_t longest = node.integer("max_gram_length");
  const int64_t max_skip = node.integer("max_skip_count");

  // The pool holds the n-grams in order of length, and these are where each length starts.
  Ints starts = node.integers("ngram_counts");
  starts.push_back(pool.dim(0).number());
  Values parts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const Term grams = pool.slice(0, starts[length - 1], starts[length]).unflatten(0, {-1, length});
    parts.push_back(occurrences(tokens, grams, max_skip) * (length >= shortest && length <= longest ? 1.0 : 0.0));
  }
  require(!parts.empty(), "ngram_counts are missing");
  const Term counts = Term(node.graph, parts[0]).concat(1, {parts.begin() + 1, parts.end()});
  const Term width = node.ints({*std::ranges::max_element(columns)}) + 1.0;
  Term y = counts.scalar(0).expand(tokens.size(0).concat(0, {width}));
  y = y.then(ScatterElements{1, ScatterMode::Add}, {node.ints(columns).expand(counts.sizes()), counts});

  using Mode = std::pair<bool, bool>;
  const auto [counted, weighted] =
      node.choice<Mode>("mode", {{"TF", {true, false}}, {"IDF", {false, true}}, {"TFIDF", {true, true}}});
  if (!counted) y = y.unary(UnaryKind::Sign);
  if (const Term weights = node.floats(node.reals("weights")); weighted && weights.dim(0) != 0) y = y * weights;
  return node.input(0).rank() == 1 ? y.squeeze({0}) : y;
}

constexpr Operator kOperators[] = {{"TfIdfVectorizer", lower_tf_idf_vectorizer, "integer tokens"}};

}  // namespace

std::span<const Operator> ngram_operators() { return kOperators; }

}  // namespace ferrule::onnx
