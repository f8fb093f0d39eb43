#include "base/output_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/fail.h"

namespace ferrule {

void write_atomically(const std::string& path, std::string_view bytes) {
  static std::atomic<int> drafts = 0;
  const std::string draft = text(path, ".", getpid(), "-", drafts++, ".part");
  int cause = 0;
  const auto check = [&](bool succeeded) { cause = cause || succeeded ? cause : errno; };

  std::FILE* file = std::fopen(draft.c_str(), "wbe");
  check(file != nullptr);
  if (file) {
    check(std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() && std::fflush(file) == 0 &&
          fsync(fileno(file)) == 0);
    check(std::fclose(file) == 0);
    if (!cause) check(std::rename(draft.c_str(), path.c_str()) == 0);
    if (cause) std::remove(draft.c_str());
  }
  require(!cause, "cannot write ", path, ": ", std::generic_category().message(cause));
}

bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first {};
  struct stat second {};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

}  // namespace ferrule
