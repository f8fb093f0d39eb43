#include "base/system/console.h"

#include <glob.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <memory>

namespace ferrule {

void prepare_console() { std::signal(SIGXFSZ, SIG_IGN); }

bool is_console(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

size_t console_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

std::vector<std::string> paths_matching(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  if (glob(pattern.c_str(), 0, nullptr, &found) == GLOB_NOSPACE) throw std::bad_alloc();
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

}  // namespace ferrule
