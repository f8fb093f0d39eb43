#include "ops/strings.h"

#include "base/utf8.h"
#include "formats/onnx/operators.h"
#include "ops/compositions.h"
#include "ops/lookup.h"

namespace ferrule::onnx {
namespace {

using Pieces = std::vector<std::string_view>;

Term lower_string_concat(Lowering& node) { return node.input(0).then(JoinStrings{}, {node.input(1)}); }

Term lower_regex_full_match(Lowering& node) {
  return node.input(0).then(MatchStrings{Regex(node.string("pattern", ""))});
}

Term lower_string_normalizer(Lowering& node) {
  const std::string_view locale = node.string("locale", "");
  if (locale.starts_with("tr") || locale.starts_with("az")) refuse("the locale '", locale, "' is not supported");
  const size_t rank = node.input(0).rank();
  require(rank == 1 || rank == 2, "the strings must have 1 or 2 axes");
  Term x = rank == 2 ? node.input(0).squeeze({0}) : node.input(0);

  const bool is_case_sensitive = node.flag("is_case_sensitive");
  std::vector<std::string> stop_words;
  for (const std::string_view word : node.strings("stopwords")) {
    stop_words.push_back(is_case_sensitive ? std::string(word) : with_case(word, false));
  }
  if (!stop_words.empty()) {
    const Term positions = positions_among(string_tensor({std::ssize(stop_words)}, stop_words),
                                           is_case_sensitive ? x : x.then(ChangeCase{}));
    x = x.gather(0, non_zero(positions.binary(BinaryKind::Less, 0)).squeeze({1}));
    // If no word is left, the result is one empty string.
    x = first(x.size(0).binary(BinaryKind::Max, 1), x.concat(0, {any_constant(node.graph, string_tensor({1}, {""}))}));
  }
  const auto upper =
      node.choice<std::optional<bool>>("case_change_action", {{"NONE", {}}, {"LOWER", false}, {"UPPER", true}});
  return (upper ? x.then(ChangeCase{*upper}) : x).with_rank(rank);
}

/// The pieces, padded to the most that any string has; and each string's count of them.
std::pair<Term, Term> split(Term x, const SplitStrings& op) {
  const Term counts = x.then(op);
  const Term most = counts.flatten(0, std::ssize(x->shape)).reduce(ReduceKind::Max, {0}).binary(BinaryKind::Max, 0);
  return {x.then(op, {most}), counts};
}

/// As Python's `str.split`, but an empty string has no pieces.
Pieces split_at(std::string_view string, std::string_view delimiter, int64_t most_splits) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  Pieces pieces;
  if (delimiter.empty()) string = string.substr(0, string.find_last_not_of(kSpaces) + 1);
  for (size_t start = 0; !string.empty();) {
    if (delimiter.empty()) start = string.find_first_not_of(kSpaces, start);
    const size_t end = std::ssize(pieces) == most_splits ? std::string_view::npos
                       : delimiter.empty()               ? string.find_first_of(kSpaces, start)
                                                         : string.find(delimiter, start);
    pieces.push_back(string.substr(start, end - start));
    if (end == std::string_view::npos) break;
    start = end + delimiter.size();
  }
  return pieces;
}

Term lower_string_split(Lowering& node) {
  const Splitter splitter = [delimiter = std::string(node.string("delimiter", "")),
                             most = node.integer("maxsplit", -1)](std::string_view string) {
    return split_at(string, delimiter, most);
  };
  const auto [pieces, counts] = split(node.input(0), {splitter});
  node.set_output(1, counts);
  return pieces;
}

/// ONNX Runtime's Tokenizer, which scikit-learn's text vectorisers are exported with.
struct Tokenizer {
  /// Each splits the pieces that the one before has left; or there is one, which matches the tokens.
  std::vector<Regex> patterns;
  bool matches_tokens;
  size_t least_letters;
  bool marks_ends;

  void add_tokens(const Regex& pattern, std::string_view string, Pieces& tokens) const {
    const auto keep = [&](std::string_view token) {
      const bool is_long = count_code_points(token) >= least_letters;
      if (is_long) tokens.push_back(token);
      return is_long;
    };
    size_t done = 0;
    for (size_t from = 0; const auto match = pattern.search(string, from);) {
      const size_t start = match->data() - string.data();
      const bool is_kept = keep(matches_tokens ? *match : string.substr(done, start - done));
      from = done = matches_tokens && !is_kept ? start : start + match->size();
      if (from == string.size()) break;
      if (from == start) next_code_point(string, from);
    }
    if (!matches_tokens) keep(string.substr(done));
  }

  Pieces operator()(std::string_view string) const {
    Pieces tokens{string};
    for (const Regex& pattern : patterns) {
      for (const std::string_view piece : std::exchange(tokens, {})) add_tokens(pattern, piece, tokens);
    }
    if (marks_ends) {
      tokens.insert(tokens.begin(), "\x02");
      tokens.emplace_back("\x03");
    }
    return tokens;
  }
};

Term lower_tokenizer(Lowering& node) {
  Pieces patterns = node.has("separators") ? node.strings("separators") : Pieces{node.string("tokenexp")};
  const bool takes_letters = patterns.size() == 1 && patterns[0] == (node.has("separators") ? "" : ".");
  if (takes_letters) patterns[0] = "(?s).";
  Tokenizer tokenizer{.matches_tokens = takes_letters || !node.has("separators"),
                      .least_letters = static_cast<size_t>(std::max<int64_t>(node.integer("mincharnum"), 1)),
                      .marks_ends = node.flag("mark")};
  for (const std::string_view pattern : patterns) tokenizer.patterns.emplace_back(pattern);
  return split(node.input(0), {Splitter(std::move(tokenizer)), std::string(node.string("pad_value"))}).first;
}

constexpr std::string_view kRegexLimits = "no Unicode classes such as `\\p{L}`";

constexpr Operator kOperators[] = {
    {"RegexFullMatch", lower_regex_full_match, kRegexLimits},
    {"StringConcat", lower_string_concat},
    {"StringNormalizer", lower_string_normalizer, "not in Turkish or Azerbaijani locales"},
    {"StringSplit", lower_string_split},
    {"com.microsoft.Tokenizer", lower_tokenizer, kRegexLimits},
};

}  // namespace

std::span<const Operator> string_operators() { return kOperators; }

}  // namespace ferrule::onnx
