#include "base/mapped_file.h"

#include <sys/mman.h>

#include <cerrno>
#include <map>

#include "base/input_file.h"
#include "base/locks.h"
#include "base/made_once.h"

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

}  // namespace

SharedBytes map_file(const std::string& path) {
  const InputFile file(path);
  const size_t size = file.size();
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
