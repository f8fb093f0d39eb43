#include "files/text.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "files/files.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

/// Which is what Windows PowerShell writes.
bool is_utf16(std::string_view bytes) { return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"); }

void replace_all(std::string& text, std::string_view old, std::string_view replacement) {
  std::string result;
  size_t start = 0;
  for (size_t at = 0; (at = text.find(old, start)) != std::string::npos; start = at + old.size()) {
    result.append(text, start, at - start).append(replacement);
  }
  text = result.append(text, start);
}

// A path is the standard library's one converter between encodings, and Windows has no iconv.
template <class Letter>
std::string utf8_from(std::string_view bytes, std::endian order) {
  std::basic_string<Letter> letters(bytes.size() / sizeof(Letter), 0);
  for (size_t k = 0; k < letters.size() * sizeof(Letter); ++k) {
    const size_t place = order == std::endian::little ? k % sizeof(Letter) : sizeof(Letter) - 1 - k % sizeof(Letter);
    letters[k / sizeof(Letter)] |= static_cast<Letter>(static_cast<uint8_t>(bytes[k])) << 8 * place;
  }
  try {
    const std::u8string utf8 = std::filesystem::path(letters).u8string();
    if (bytes.size() % sizeof(Letter) == 0) return {utf8.begin(), utf8.end()};
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): both faults have one message.
  }
  fail("it is not valid UTF-{}", 8 * sizeof(Letter));
}

/// None if it is not UTF-8.
std::optional<std::u32string> code_points(std::string_view text) {
  try {
    return std::filesystem::path(std::u8string(text.begin(), text.end())).u32string();
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace

bool is_text(std::string_view bytes) { return is_utf16(bytes) || bytes.find('\0') == std::string_view::npos; }

std::string from_utf32(std::string_view bytes, std::endian order) { return utf8_from<char32_t>(bytes, order); }

std::string to_utf32(std::string_view text) {
  const std::optional<std::u32string> letters = code_points(text);
  if (!letters) fail("it is not valid UTF-8");
  return {reinterpret_cast<const char*>(letters->data()), letters->size() * sizeof(char32_t)};
}

std::vector<std::string> decode_lines(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  if (!is_text(bytes)) fail("it is not UTF-8 text");
  const std::endian order = bytes.starts_with('\xFF') ? std::endian::little : std::endian::big;
  std::string text = is_utf16(bytes) ? utf8_from<char16_t>(bytes, order) : std::string(bytes);
  replace_all(text, kByteOrderMark, "");
  replace_all(text, kNoBreakSpace, " ");
  // A CRLF that is written in text mode gains a second CR.
  for (const std::string_view end : {"\r\r\n", "\r\n", "\r"}) replace_all(text, end, "\n");
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) {
    const bool is_ascii = std::ranges::all_of(line, [](unsigned char letter) { return letter < 0x80; });
    if (!is_ascii && !code_points(line)) fail("it is not valid UTF-8, in line {}", lines.size() + 1);
    lines.emplace_back(trimmed(line));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

std::vector<std::string> read_lines(const std::string& path) {
  const std::string bytes = read_file(path);
  try {
    return decode_lines(bytes);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

std::string_view trimmed(std::string_view text, std::string_view letters) {
  text = text.substr(0, text.find_last_not_of(letters) + 1);
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

std::vector<std::string_view> tokens_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> tokens;
  for (size_t start = 0, end = 0; (start = text.find_first_not_of(separators, end)) != std::string_view::npos;) {
    end = text.find_first_of(separators, start);
    tokens.push_back(text.substr(start, end - start));
  }
  return tokens;
}

}  // namespace ferrule::cli
