#include "words.h"

#include <cctype>

namespace ferrule::fuzz {

void change_number(std::string& bytes, size_t at, size_t width, Dice& dice) {
  if (width == 1) return write_at(bytes, at, static_cast<int8_t>(dice.integer(read_at<int8_t>(bytes, at), 8)));
  if (width == 8) return write_at(bytes, at, dice.integer(read_at<int64_t>(bytes, at)));
  constexpr int32_t kLargestLikelyInteger = 1 << 24;
  const auto old = read_at<int32_t>(bytes, at);
  const bool seems_float = old > kLargestLikelyInteger || old < -kLargestLikelyInteger;
  if (seems_float != dice.one_in(8)) return write_at(bytes, at, dice.real());
  write_at(bytes, at, static_cast<int32_t>(dice.integer(old, 32)));
}

void change_word(std::string& text, std::span<const std::string_view> vocabulary, Dice& dice) {
  const auto is_in_word = [&](size_t at) { return at < text.size() && std::isalnum(static_cast<uint8_t>(text[at])); };
  size_t start = dice.below(text.size() + 1);
  size_t end = start;
  if (!dice.one_in(3)) {
    while (is_in_word(start - 1)) --start;
    while (is_in_word(end)) ++end;
  }
  const auto word = [&]() -> std::string {
    switch (dice.below(6)) {
      case 0: return "";
      case 1: return std::to_string(dice.real());
      case 2:
      case 3: return std::to_string(dice.integer(0));
      default: return std::string(dice.pick(vocabulary));
    }
  };
  text.replace(start, end - start, word());
}

}  // namespace ferrule::fuzz
