#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <system_error>

#include "base/fail.h"

namespace ferrule {
namespace {

/// The live mappings, by address, so that release_pages never discards memory that no file backs.
struct Mappings {
  std::mutex mutex;
  std::map<const std::byte*, size_t> sizes;
};

Mappings& mappings() {
  static auto* const instance = new Mappings;  // Never destroyed: a model may outlive the static objects.
  return *instance;
}

[[noreturn]] void fail_with_errno(std::string_view action) {
  fail("cannot ", action, " the file: ", std::generic_category().message(errno));
}

struct OpenFile {
  explicit OpenFile(const std::string& path) : descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor < 0) fail_with_errno("open");
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor); }
  int descriptor;
};

}  // namespace

SharedBytes map_file(const std::string& path) {
  const OpenFile file(path);
  struct stat status {};
  if (fstat(file.descriptor, &status) != 0) fail_with_errno("read");
  require(S_ISREG(status.st_mode), S_ISDIR(status.st_mode) ? "it is a folder, not a file" : "it is not a regular file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};

  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor, 0);
  if (address == MAP_FAILED) fail_with_errno("map");
  const auto* first = static_cast<const std::byte*>(address);
  std::shared_ptr<const void> owner(address, [first, size](void* mapping) {
    const std::lock_guard lock(mappings().mutex);
    mappings().sizes.erase(first);
    munmap(mapping, size);
  });
  const std::lock_guard lock(mappings().mutex);
  mappings().sizes[first] = size;
  return {{first, size}, std::move(owner)};
}

void release_pages(const void* first, size_t size) {
  const auto* bytes = static_cast<const std::byte*>(first);
  const std::lock_guard lock(mappings().mutex);
  auto mapping = mappings().sizes.upper_bound(bytes);
  if (mapping == mappings().sizes.begin()) return;
  const auto [start, length] = *--mapping;
  const size_t begin = reinterpret_cast<uintptr_t>(bytes) - reinterpret_cast<uintptr_t>(start);
  if (begin >= length || size > length - begin) return;

  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t page_begin = begin / page * page;
  madvise(const_cast<std::byte*>(start) + page_begin, begin + size - page_begin, MADV_DONTNEED);
}

}  // namespace ferrule
