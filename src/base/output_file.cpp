#include "base/output_file.h"

#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <system_error>

#include "base/fail.h"
#include "base/open_file.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

using Parts = std::initializer_list<std::string_view>;

void check(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

void write_all(const OpenFile& file, Parts parts) {
  check(bool(file));
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const ssize_t count = write(file.descriptor(), rest.data(), rest.size());
      check(count >= 0 || errno == EINTR);
      if (count > 0) rest.remove_prefix(count);
    }
  }
}

/// A name in the folder that no other writer has. The time tells apart processes of one number, as in containers.
std::string draft_in(const fs::path& folder) {
  static std::atomic<int> drafts = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return folder / text(".ferrule-", getpid(), "-", drafts++, "-", now, ".part");
}

void replace(const fs::path& path, Parts parts, std::optional<mode_t> permissions, Survives survives) {
  const auto fill = [&](const OpenFile& file) {
    if (file && permissions) fchmod(file.descriptor(), *permissions);
    write_all(file, parts);
    if (survives == Survives::PowerCut) check(fsync(file.descriptor()) == 0);
    // A network file system may report a full disk only when a descriptor closes.
    check(close(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0)) == 0);
  };
  const std::string draft = draft_in(path.parent_path());
  try {
    // A file that has no name yet vanishes with a writer that is killed. Not every file system offers one.
    const OpenFile nameless(path.parent_path(), O_WRONLY | O_TMPFILE);
    const std::string handle = text("/proc/self/fd/", nameless.descriptor());
    const auto link_as = [&](const char* name) {
      return linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    };
    if (nameless) fill(nameless);
    if (nameless && link_as(path.c_str())) return;
    if (!nameless || !link_as(draft.c_str())) fill(OpenFile(draft, O_WRONLY | O_CREAT | O_EXCL));
    check(std::rename(draft.c_str(), path.c_str()) == 0);
  } catch (const std::exception&) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace

void write_atomically(const std::string& path, Parts parts, Survives survives) {
  try {
    struct stat old {};
    if (stat(path.c_str(), &old) != 0) return replace(fs::absolute(path), parts, std::nullopt, survives);
    if (!S_ISREG(old.st_mode)) return write_all(OpenFile(path, O_WRONLY), parts);
    replace(fs::canonical(path), parts, old.st_mode & ACCESSPERMS, survives);
  } catch (const std::system_error& error) {
    fail("cannot write ", path, ": ", error.code().message());
  }
}

bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first {};
  struct stat second {};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

}  // namespace ferrule
