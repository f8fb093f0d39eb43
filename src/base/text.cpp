#include "base/text.h"

#include <array>
#include <charconv>

namespace ferrule {

void append_integer(std::string& out, int64_t number) { out += std::to_string(number); }

void append_real(std::string& out, double number) {
  constexpr int kDigits = 7;
  std::array<char, 32> digits{};
  out.append(
      digits.data(),
      std::to_chars(digits.data(), digits.data() + digits.size(), number, std::chars_format::general, kDigits).ptr);
}

std::string_view list_item(std::string_view list, size_t index) {
  for (; index > 0; --index) list.remove_prefix(list.find(',') + 1);
  list.remove_prefix(list.find_first_not_of(' '));
  return list.substr(0, list.find(','));
}

}  // namespace ferrule
