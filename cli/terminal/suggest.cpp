#include "terminal/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ferrule::cli {
namespace {

/// The fewest insertions, deletions and changes of a letter that turn one into the other.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t k = 1; k < row.size(); ++k) {
      const size_t changed = diagonal + (letter == b[k - 1] ? 0 : 1);
      diagonal = std::exchange(row[k], std::min({changed, row[k] + 1, row[k - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view word, const std::vector<std::string>& choices) {
  constexpr size_t kShortestPrefix = 4;
  size_t best = std::min<size_t>(word.size() / 3, 2) + 1;
  std::string hint;
  for (const std::string& choice : choices) {
    const size_t shared = std::min(word.size(), choice.size());
    const bool is_prefix = shared >= kShortestPrefix && choice.starts_with(word.substr(0, shared));
    const size_t distance = is_prefix ? 1 : edit_distance(word, choice);
    if (distance >= best + (hint.empty() ? 1 : 0) || distance * 2 > word.size() + 1) continue;
    best = distance;
    hint = "; did you mean '" + choice + "'?";
  }
  return hint;
}

}  // namespace ferrule::cli
