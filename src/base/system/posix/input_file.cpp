#include "base/system/input_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/fail.h"
#include "base/system/posix/open_file.h"

namespace ferrule {
namespace {

[[noreturn]] void fail_to(std::string_view action) {
  fail("cannot ", action, " the file: ", std::generic_category().message(errno));
}

struct stat status_of(const OpenFile& file) {
  struct stat status {};
  if (fstat(file.descriptor(), &status) != 0) fail_to("read");
  return status;
}

}  // namespace

struct InputFile::Open : OpenFile {
  using OpenFile::OpenFile;
};

// Opening a pipe must not wait for a writer.
InputFile::InputFile(const std::string& path) : file_(std::make_unique<Open>(path, O_RDONLY | O_NONBLOCK)) {
  if (!*file_) fail_to("open");
  const auto mode = status_of(*file_).st_mode;
  require(!S_ISDIR(mode), "it is a folder, not a file");
  require(S_ISREG(mode), "it is not a regular file");
}

InputFile::~InputFile() = default;

size_t InputFile::size() const { return static_cast<size_t>(status_of(*file_).st_size); }

void InputFile::read(size_t offset, std::span<std::byte> into) const {
  // macOS refuses to read 2 GiB at once.
  constexpr size_t kLargestRead = 1 << 30;
  for (size_t done = 0; done < into.size();) {
    const size_t wanted = std::min(into.size() - done, kLargestRead);
    const ssize_t count = pread(file_->descriptor(), &into[done], wanted, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) fail_to("read");
    require(count != 0, "the file grew shorter while it was read");
    if (count > 0) done += count;
  }
}

const std::byte* InputFile::map(size_t size) const {
  const void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file_->descriptor(), 0);
  if (address == MAP_FAILED && errno == ENOMEM) throw std::bad_alloc();
  if (address == MAP_FAILED) fail_to("map");
  return static_cast<const std::byte*>(address);
}

void unmap_file(std::span<const std::byte> mapping) { munmap(const_cast<std::byte*>(mapping.data()), mapping.size()); }

void evict_mapped(std::span<const std::byte> pages) {
  madvise(const_cast<std::byte*>(pages.data()), pages.size(), MADV_DONTNEED);
}

}  // namespace ferrule
