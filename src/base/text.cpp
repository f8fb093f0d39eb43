#include "base/text.h"

#include <array>
#include <charconv>

namespace ferrule {

void append(std::string& out, std::string_view words) { out += words; }

void append_integer(std::string& out, int64_t number) { out += std::to_string(number); }

void append_real(std::string& out, double number) {
  constexpr int kDigits = 7;
  std::array<char, 32> digits{};
  out.append(
      digits.data(),
      std::to_chars(digits.data(), digits.data() + digits.size(), number, std::chars_format::general, kDigits).ptr);
}

void TextPart::append_words(std::string& out, const void* words) { out += static_cast<const char*>(words); }

std::string join_parts(std::initializer_list<TextPart> parts) {
  std::string out;
  for (const TextPart& part : parts) part.append_to(out);
  return out;
}

}  // namespace ferrule
