#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace ferrule {

/// A regular expression in RE2's syntax, on UTF-8. It follows all the ways to match at once, by Thompson's method, so
/// its time is in line with the text. std::regex backtracks instead, and a long text overflows its stack.
///
/// It lacks Unicode classes such as \p{L}, and the flag `i` is for ASCII letters alone.
class Regex {
 public:
  /// Fails, and names the cause, if the pattern is wrong or has something that is not supported.
  explicit Regex(std::string_view pattern);

  bool matches_whole(std::string_view text) const;
  /// The longest of the matches that start first, at or after `from`.
  std::optional<std::string_view> search(std::string_view text, size_t from) const;

 private:
  class Compiler;
  class Matcher;

  /// Unless it says otherwise, an instruction goes on to the next.
  struct Instruction {
    enum class Kind : uint8_t { Letter, Fork, Jump, Start, End, WordEdge, NoWordEdge };
    Kind kind;
    /// For a Letter, its set among `sets_`. For a Fork or a Jump, how far it is to the other instruction.
    int argument = 0;
  };
  /// Closed ranges of code points.
  using LetterSet = std::vector<std::pair<char32_t, char32_t>>;

  /// To pass its end is to match.
  std::vector<Instruction> program_;
  std::vector<LetterSet> sets_;
};

}  // namespace ferrule
