#include "terminal/style.h"

#include <cstdlib>

#include "base/system/console.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace

bool is_terminal(std::FILE* stream) { return is_console(stream) && variable("TERM") != "dumb"; }

std::string styled(std::string_view text, Style style, std::FILE* stream) {
  if (!is_terminal(stream) || !variable("NO_COLOR").empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text);
}

void print_error(std::string_view message) {
  std::fflush(stdout);
  std::string lines = styled("ferrule:", Style::Red, stderr) + ' ';
  // Messages quote names from files, and some have several lines.
  for (const std::string_view line : split(message, '\n')) lines += printable(line) + '\n';
  std::fputs(lines.c_str(), stderr);
}

void print_note(std::string_view message) { fmt::print(stderr, "ferrule: {}\n", printable(message)); }

}  // namespace ferrule::cli
