#include "base/system/output_file.h"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <system_error>

#include "base/fail.h"
#include "base/system/posix/open_file.h"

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
      const ssize_t count = write(file.descriptor(), rest.data(), std::min<size_t>(rest.size(), INT32_MAX));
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
    bool has_draft = false;
#ifdef O_TMPFILE
    // A file that has no name yet vanishes with a writer that is killed. Only Linux has those, and not on every disk.
    if (const OpenFile nameless(path.parent_path(), O_WRONLY | O_TMPFILE); nameless) {
      const std::string handle = text("/proc/self/fd/", nameless.descriptor());
      const auto link_as = [&](const char* name) {
        return linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
      };
      fill(nameless);
      if (link_as(path.c_str())) return;
      has_draft = link_as(draft.c_str());
    }
#endif
    if (!has_draft) fill(OpenFile(draft, O_WRONLY | O_CREAT | O_EXCL));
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
    replace(fs::canonical(path), parts, old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO), survives);
  } catch (const std::system_error& error) {
    fail("cannot write ", path, ": ", error.code().message());
  }
}

std::FILE* open_temporary_file() {
  // tmpfile does not heed TMPDIR, and /tmp may be in memory.
  std::error_code ignored;
  const std::string draft = draft_in(fs::temp_directory_path(ignored));
  const int descriptor = open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) return nullptr;
  unlink(draft.c_str());
  std::FILE* file = fdopen(descriptor, "w+b");
  if (!file) close(descriptor);
  return file;
}

std::optional<FileIdentity> identity_of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileIdentity(status.st_dev, status.st_ino);
}

}  // namespace ferrule
