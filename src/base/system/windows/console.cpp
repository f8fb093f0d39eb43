#include "base/system/console.h"

#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <utility>

#include "base/system/windows/api.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

HANDLE handle_of(std::FILE* stream) { return reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream))); }

/// The system matches only the last part of a path.
void add_matches(const fs::path& folder, const fs::path& part, std::vector<fs::path>& found) {
  if (part.native().find_first_of(L"*?") == std::wstring::npos) return found.push_back(folder / part);
  WIN32_FIND_DATAW entry;
  const HANDLE search = FindFirstFileW((folder / part).c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) return;
  const std::unique_ptr<void, decltype(&FindClose)> owner(search, FindClose);
  do {
    if (entry.cFileName[0] != L'.') found.push_back(folder / entry.cFileName);
  } while (FindNextFileW(search, &entry));
}

}  // namespace

// The command's manifest has already made its arguments, and the paths that the C library takes, UTF-8.
void prepare_console() {
  _setmode(_fileno(stdin), _O_BINARY);
  SetConsoleOutputCP(CP_UTF8);
  for (std::FILE* stream : {stdout, stderr}) {
    if (DWORD mode = 0; GetConsoleMode(handle_of(stream), &mode))
      SetConsoleMode(handle_of(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
}

bool is_console(std::FILE* stream) {
  DWORD mode = 0;
  return GetConsoleMode(handle_of(stream), &mode) && (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

size_t console_columns() {
  CONSOLE_SCREEN_BUFFER_INFO screen;
  return GetConsoleScreenBufferInfo(handle_of(stderr), &screen) ? screen.srWindow.Right - screen.srWindow.Left + 1 : 0;
}

std::vector<std::string> paths_matching(const std::string& pattern) {
  std::vector<fs::path> found(1);
  for (const fs::path& part : path_of(pattern)) {
    for (const fs::path& folder : std::exchange(found, {})) add_matches(folder, part, found);
  }
  std::vector<std::string> paths;
  for (const fs::path& path : found) {
    if (std::error_code unreadable; fs::exists(path, unreadable)) paths.push_back(utf8_of(path));
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace ferrule
