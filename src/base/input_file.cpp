#include "base/input_file.h"

#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "base/fail.h"

namespace ferrule {
namespace {

struct stat status_of(const OpenFile& file) {
  struct stat status {};
  if (fstat(file.descriptor(), &status) != 0) fail_with_errno("read");
  return status;
}

}  // namespace

void fail_with_errno(std::string_view action) {
  fail("cannot ", action, " the file: ", std::generic_category().message(errno));
}

// Opening a pipe must not wait for a writer.
InputFile::InputFile(const std::string& path) : OpenFile(path, O_RDONLY | O_NONBLOCK) {
  if (!*this) fail_with_errno("open");
  const mode_t mode = status_of(*this).st_mode;
  require(!S_ISDIR(mode), "it is a folder, not a file");
  require(S_ISREG(mode), "it is not a regular file");
}

size_t InputFile::size() const { return static_cast<size_t>(status_of(*this).st_size); }

void InputFile::read(size_t offset, std::span<std::byte> into) const {
  for (size_t done = 0; done < into.size();) {
    const ssize_t count = pread(descriptor(), &into[done], into.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) fail_with_errno("read");
    require(count != 0, "the file grew shorter while it was read");
    if (count > 0) done += count;
  }
}

}  // namespace ferrule
