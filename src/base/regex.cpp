#include "base/regex.h"

#include <algorithm>
#include <charconv>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"

namespace ferrule {
namespace {

constexpr char32_t kLastCodePoint = 0x10FFFF;
/// Repeats are spelled out, and nested ones multiply.
constexpr size_t kLongestProgram = 100'000;
constexpr int kDeepestGroup = 100;

/// The classes by their names, each as pairs of first and last letters.
constexpr std::pair<std::string_view, std::string_view> kClasses[] = {
    {"d", "09"},          {"s", "\t\n\f\r  "},   {"w", "09AZ__az"},    {"digit", "09"}, {"space", "\t\r  "},
    {"word", "09AZ__az"}, {"alpha", "AZaz"},     {"alnum", "09AZaz"},  {"lower", "az"}, {"upper", "AZ"},
    {"blank", "\t\t  "},  {"punct", "!/:@[`{~"}, {"xdigit", "09AFaf"}, {"print", " ~"}, {"graph", "!~"}};

bool is_word_byte(char c) { return c == '_' || (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z'); }

}  // namespace

/// Recursive descent. Jumps are relative, so a piece of a program can be copied to repeat it.
class Regex::Compiler {
 public:
  using Piece = std::vector<Instruction>;
  using enum Instruction::Kind;

  Compiler(std::string_view pattern, std::vector<LetterSet>& sets) : pattern_(pattern), sets_(sets) {}

  Piece whole() {
    Piece program = alternatives(0);
    check(at_ == pattern_.size(), "a bracket is not opened");
    return program;
  }

 private:
  void check(bool condition, std::string_view problem) const {
    require(condition, "in the regular expression '", pattern_, "', ", problem);
  }
  bool sees(std::string_view word) const { return pattern_.substr(at_).starts_with(word); }
  bool takes(std::string_view word) { return sees(word) && (at_ += word.size()) > 0; }
  char32_t letter() {
    check(at_ < pattern_.size(), "the end comes too soon");
    return next_code_point(pattern_, at_);
  }
  std::optional<int> number(size_t most_digits, int base) {
    const std::string_view digits = pattern_.substr(at_, most_digits);
    unsigned value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    at_ += end - digits.data();
    return error == std::errc() ? std::optional<int>(value) : std::nullopt;
  }
  void add(Piece& piece, const Piece& more) const {
    check(piece.size() + more.size() <= kLongestProgram, "there are too many repeats");
    piece.insert(piece.end(), more.begin(), more.end());
  }
  static int length(const Piece& piece) { return static_cast<int>(piece.size()); }

  Piece alternatives(int depth) {
    check(depth < kDeepestGroup, "the groups are nested too deeply");
    for (Piece all;;) {
      Piece choice;
      while (at_ < pattern_.size() && !sees("|") && !sees(")")) add(choice, repeated(atom(depth)));
      if (!all.empty()) all.back().argument = length(choice) + 1;
      add(all, choice);
      if (!takes("|")) return all;
      all.insert(all.begin(), {Fork, length(all) + 2});
      all.push_back({Jump});
    }
  }

  Piece repeated(Piece item) {
    const size_t start = at_;
    std::optional<int> least = 0;
    std::optional<int> most;
    if (takes("{") && (least = number(4, 10))) {
      most = takes(",") ? number(4, 10) : least;
      if (!takes("}")) least.reset();
    } else if (at_ == start && !takes("*")) {
      if (takes("?")) {
        most = 1;
      } else {
        least = takes("+") ? std::optional(1) : std::nullopt;
      }
    }
    if (!least) {
      at_ = start;  // A brace that starts no count is a letter.
      return item;
    }
    takes("?");  // Laziness does not change which match is longest.
    check(most.value_or(*least) >= *least, "a count runs backwards");
    Piece piece;
    for (int k = 0; k < *least; ++k) add(piece, item);
    if (!most) item.push_back({Jump, -length(item) - 1});
    item.insert(item.begin(), {Fork, length(item) + 1});
    for (int k = *least; k < most.value_or(*least + 1); ++k) add(piece, item);
    return piece;
  }

  Piece group(int depth) {
    const auto outer_flags = std::pair(ignores_case_, dot_takes_newline_);
    if (takes("?P<")) {
      while (letter() != '>') continue;
    } else if (takes("?")) {
      for (char32_t flag = letter(); flag != ':'; flag = letter()) {
        if (flag == ')') return {};
        check(flag == 'i' || flag == 's', "only the flags i and s are supported");
        (flag == 'i' ? ignores_case_ : dot_takes_newline_) = true;
      }
    }
    Piece inner = alternatives(depth + 1);
    check(takes(")"), "a bracket is not closed");
    std::tie(ignores_case_, dot_takes_newline_) = outer_flags;
    return inner;
  }

  Piece atom(int depth) {
    if (takes("(")) return group(depth);
    if (takes("^") || takes("\\A")) return {{Start}};
    if (takes("$") || takes("\\z")) return {{End}};
    if (takes("\\b")) return {{WordEdge}};
    if (takes("\\B")) return {{NoWordEdge}};
    check(!sees("*") && !sees("+") && !sees("?"), "a repeat follows nothing");
    LetterSet set;
    if (takes(".")) {
      set = complement(dot_takes_newline_ ? LetterSet() : LetterSet{{'\n', '\n'}});
    } else if (takes("[")) {
      const bool is_negated = takes("^");
      do {
        add_member(set, true);
      } while (!takes("]"));
      if (is_negated) set = complement(std::move(set));
    } else {
      add_member(set, false);
    }
    sets_.push_back(std::move(set));
    return {{Letter, static_cast<int>(sets_.size()) - 1}};
  }

  static LetterSet complement(LetterSet set) {
    std::ranges::sort(set);
    LetterSet others;
    char32_t next = 0;
    for (const auto& [first, last] : set) {
      if (first > next) others.emplace_back(next, first - 1);
      next = std::max<char32_t>(next, last + 1);
    }
    others.emplace_back(next, kLastCodePoint);
    return others;
  }

  char32_t plain_or_escaped() {
    if (!takes("\\")) return letter();
    if (takes("x")) {
      const bool has_braces = takes("{");
      const std::optional<int> code = number(has_braces ? 6 : 2, 16);
      check(code && (!has_braces || takes("}")), "a code point is malformed");
      return code.value_or(0);
    }
    const char32_t escaped = letter();
    const size_t control = std::u32string_view(U"afnrtv").find(escaped);
    if (control != std::u32string_view::npos) return U"\a\f\n\r\t\v"[control];
    check(escaped < 0x80 && (escaped == '_' || !is_word_byte(static_cast<char>(escaped))),
          text("the escape \\", static_cast<char>(escaped), " is not supported"));
    return escaped;
  }

  void add_member(LetterSet& set, bool is_in_brackets) {
    for (const auto& [name, ends] : kClasses) {
      const bool is_short = name.size() == 1;
      const bool is_negated = is_short && takes(text('\\', static_cast<char>(name[0] - 32)));
      if (!is_negated && !(is_short ? takes(text('\\', name)) : is_in_brackets && takes(text("[:", name, ":]"))))
        continue;
      LetterSet members;
      for (size_t k = 0; k < ends.size(); k += 2) members.emplace_back(ends[k], ends[k + 1]);
      for (const auto& [first, last] : is_negated ? complement(members) : members) add_range(set, first, last);
      return;
    }
    check(!is_in_brackets || !sees("[:"), "a named class is not supported");
    const char32_t first = plain_or_escaped();
    const char32_t last = is_in_brackets && !sees("-]") && takes("-") ? plain_or_escaped() : first;
    check(first <= last, "a range runs backwards");
    add_range(set, first, last);
  }

  void add_range(LetterSet& set, char32_t first, char32_t last) const {
    set.emplace_back(first, last);
    for (const char32_t a : {U'a', U'A'}) {
      const char32_t low = std::max(first, a);
      const char32_t high = std::min<char32_t>(last, a + 25);
      if (ignores_case_ && low <= high) set.emplace_back(low ^ 32, high ^ 32);
    }
  }

  std::string_view pattern_;
  std::vector<LetterSet>& sets_;
  size_t at_ = 0;
  bool ignores_case_ = false;
  bool dot_takes_newline_ = false;
};

class Regex::Matcher {
 public:
  Matcher(const Regex& regex, std::string_view text)
      : regex_(regex), text_(text), visited_at_(regex.program_.size(), std::string_view::npos) {}

  std::optional<std::string_view> run(size_t at, bool is_anchored) {
    const size_t first = at;
    for (std::vector<Thread> current;; current.clear()) {
      if (!best_ && (!is_anchored || at == first)) follow({0, at}, at);
      if (at == text_.size() || (waiting_.empty() && (best_ || is_anchored))) return best_;
      current.swap(waiting_);
      const char32_t letter = next_code_point(text_, at);
      const auto holds = [=](const auto& range) { return range.first <= letter && letter <= range.second; };
      for (const auto [instruction, start] : current) {
        if (best_ && text_.data() + start > best_->data()) break;
        if (std::ranges::any_of(regex_.sets_[regex_.program_[instruction].argument], holds))
          follow({instruction + 1, start}, at);
      }
    }
  }

 private:
  /// One way to match. Threads are kept in the order of their starts, so the earlier of two that meet survives.
  struct Thread {
    size_t instruction;
    size_t start;
  };

  bool is_word_edge(size_t at) const {
    return (at > 0 && is_word_byte(text_[at - 1])) != (at < text_.size() && is_word_byte(text_[at]));
  }

  /// Takes a thread through all the instructions that read no letter.
  void follow(Thread thread, size_t at) {
    using enum Instruction::Kind;
    for (pending_.push_back(thread.instruction); !pending_.empty();) {
      const size_t index = pending_.back();
      pending_.pop_back();
      if (index == regex_.program_.size()) {
        if (!best_ || text_.data() + thread.start <= best_->data())
          best_ = text_.substr(thread.start, at - thread.start);
        continue;
      }
      if (std::exchange(visited_at_[index], at) == at) continue;
      const auto [kind, argument] = regex_.program_[index];
      if (kind == Letter) waiting_.push_back({index, thread.start});
      if (kind == Fork || kind == Jump) pending_.push_back(index + argument);
      if (kind == Fork || (kind == Start && at == 0) || (kind == End && at == text_.size()) ||
          (kind == (is_word_edge(at) ? WordEdge : NoWordEdge))) {
        pending_.push_back(index + 1);
      }
    }
  }

  const Regex& regex_;
  std::string_view text_;
  std::vector<size_t> visited_at_;
  std::vector<size_t> pending_;
  /// For the next letter.
  std::vector<Thread> waiting_;
  std::optional<std::string_view> best_;
};

Regex::Regex(std::string_view pattern) { program_ = Compiler(pattern, sets_).whole(); }

bool Regex::matches_whole(std::string_view text) const { return Matcher(*this, text).run(0, true) == text; }

std::optional<std::string_view> Regex::search(std::string_view text, size_t from) const {
  return Matcher(*this, text).run(from, false);
}

}  // namespace ferrule
