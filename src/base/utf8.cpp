#include "base/utf8.h"

#include <bit>
#include <locale>

#include "base/fail.h"
#include "base/made_once.h"

namespace ferrule {
namespace {

void append_code_point(std::string& out, char32_t code) {
  const int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  if (code < 0x80) return out.push_back(static_cast<char>(code));
  out.push_back(static_cast<char>(0xFF80 >> more | code >> 6 * more));
  for (int k = more; k-- > 0;) out.push_back(static_cast<char>(0x80 | (code >> 6 * k & 0x3F)));
}

/// The C library has Unicode's tables, in a locale that is the same everywhere.
const std::ctype<wchar_t>& unicode_letters() {
  try {
    return std::use_facet<std::ctype<wchar_t>>(made_once([] { return std::locale("C.UTF-8"); }));
  } catch (const std::runtime_error&) {
    fail("changing the case of text that is not ASCII needs the locale C.UTF-8, which this system lacks");
  }
}

}  // namespace

char32_t next_code_point(std::string_view text, size_t& position) {
  const auto first = static_cast<uint8_t>(text[position++]);
  const int length = std::countl_one(first);
  if (length == 0) return first;
  char32_t code = first & 0x7F >> length;
  bool is_valid = length >= 2 && length <= 4;
  for (int k = 1; is_valid && k < length; ++k, ++position) {
    is_valid = position < text.size() && (text[position] & 0xC0) == 0x80;
    if (is_valid) code = code << 6 | (text[position] & 0x3F);
  }
  require(is_valid && code <= 0x10FFFF, "a string is not UTF-8");
  return code;
}

size_t count_code_points(std::string_view text) {
  size_t count = 0;
  for (size_t position = 0; position < text.size(); ++count) next_code_point(text, position);
  return count;
}

std::string with_case(std::string_view text, bool upper) {
  const auto& ascii = std::use_facet<std::ctype<wchar_t>>(std::locale::classic());
  std::string result;
  for (size_t position = 0; position < text.size();) {
    const auto letter = static_cast<wchar_t>(next_code_point(text, position));
    const std::ctype<wchar_t>& letters = letter < 0x80 ? ascii : unicode_letters();
    append_code_point(result, upper ? letters.toupper(letter) : letters.tolower(letter));
  }
  return result;
}

}  // namespace ferrule
