#include "files/text.h"

#include <iconv.h>

#include <algorithm>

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

}  // namespace

bool is_text(std::string_view bytes) { return is_utf16(bytes) || bytes.find('\0') == std::string_view::npos; }

std::string recoded(std::string bytes, const char* from, const char* to) {
  std::string result(4 * bytes.size(), '\0');
  char* source = bytes.data();
  char* target = result.data();
  size_t unread = bytes.size();
  size_t room = result.size();
  const iconv_t converter = iconv_open(to, from);
  if (reinterpret_cast<intptr_t>(converter) == -1) fail("this system cannot convert {} to {}", from, to);
  iconv(converter, &source, &unread, &target, &room);
  iconv_close(converter);
  if (unread > 0) fail("it is not valid {}, from byte {} on", from, bytes.size() - unread);
  result.resize(result.size() - room);
  return result;
}

std::vector<std::string> decode_lines(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  if (!is_text(bytes)) fail("it is not UTF-8 text");
  std::string text = recoded(std::string(bytes), is_utf16(bytes) ? "UTF-16" : "UTF-8");
  replace_all(text, kByteOrderMark, "");
  replace_all(text, kNoBreakSpace, " ");
  // A CRLF that is written in text mode gains a second CR.
  for (const std::string_view end : {"\r\r\n", "\r\n", "\r"}) replace_all(text, end, "\n");
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.emplace_back(trimmed(line));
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
