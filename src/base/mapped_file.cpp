#include "base/mapped_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <map>
#include <system_error>

#include "base/fail.h"
#include "base/locks.h"
#include "base/made_once.h"
#include "base/memory.h"
#include "base/open_file.h"

namespace ferrule {
namespace {

/// The sizes of the live mappings, by address, so that release_pages never discards memory that no file backs.
std::map<const std::byte*, size_t>& mappings() {
  return made_once([] { return std::map<const std::byte*, size_t>(); });
}

bool is_mapped(const std::byte* first, size_t size) {
  const TableLock lock;
  auto mapping = mappings().upper_bound(first);
  if (mapping == mappings().begin()) return false;
  const auto [start, length] = *--mapping;
  const size_t begin = reinterpret_cast<uintptr_t>(first) - reinterpret_cast<uintptr_t>(start);
  return begin < length && size <= length - begin;
}

[[noreturn]] void fail_with_errno(std::string_view action) {
  fail("cannot ", action, " the file: ", std::generic_category().message(errno));
}

struct InputFile : OpenFile {
  /// Opening a pipe must not wait for a writer.
  explicit InputFile(const std::string& path) : OpenFile(path, O_RDONLY | O_NONBLOCK) {
    if (!*this) fail_with_errno("open");
    struct stat status {};
    if (fstat(descriptor(), &status) != 0) fail_with_errno("read");
    require(!S_ISDIR(status.st_mode), "it is a folder, not a file");
    require(S_ISREG(status.st_mode), "it is not a regular file");
    size = static_cast<size_t>(status.st_size);
  }

  size_t size;
};

}  // namespace

SharedBytes read_file(const std::string& path) {
  const InputFile file(path);
  const std::shared_ptr<std::byte> memory = allocate(file.size);
  for (size_t done = 0; done < file.size;) {
    const ssize_t count = read(file.descriptor(), memory.get() + done, file.size - done);
    if (count < 0 && errno != EINTR) fail_with_errno("read");
    require(count != 0, "the file grew shorter while it was read");
    if (count > 0) done += count;
  }
  return {{memory.get(), file.size}, memory};
}

SharedBytes map_file(const std::string& path) {
  const InputFile file(path);
  const size_t size = file.size;
  if (size == 0) return {};

  auto& sizes = mappings();
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (address == MAP_FAILED && errno == ENOMEM) throw std::bad_alloc();
  if (address == MAP_FAILED) fail_with_errno("map");
  const auto* first = static_cast<const std::byte*>(address);
  std::shared_ptr<const void> owner(address, [&sizes, first, size](void* mapping) {
    {
      const TableLock lock;
      sizes.erase(first);
    }
    munmap(mapping, size);
  });
  const TableLock lock;
  sizes[first] = size;
  return {{first, size}, std::move(owner)};
}

void release_pages(const void* first, size_t size) {
  if (!is_mapped(static_cast<const std::byte*>(first), size)) return;
  const size_t into_page = reinterpret_cast<uintptr_t>(first) % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  madvise(static_cast<std::byte*>(const_cast<void*>(first)) - into_page, into_page + size, MADV_DONTNEED);
}

}  // namespace ferrule
