#include "base/mapped_file.h"

#include <map>

#include "base/locks.h"
#include "base/made_once.h"
#include "base/system/input_file.h"
#include "base/system/pages.h"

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
  const std::byte* first = file.map(size);
  std::shared_ptr<const void> owner(first, [&sizes, first, size](const void* /*mapping*/) {
    {
      const TableLock lock;
      sizes.erase(first);
    }
    unmap_file({first, size});
  });
  const TableLock lock;
  sizes[first] = size;
  return {{first, size}, std::move(owner)};
}

void release_pages(const void* first, size_t size) {
  if (!is_mapped(static_cast<const std::byte*>(first), size)) return;
  const size_t into_page = reinterpret_cast<uintptr_t>(first) % page_size();
  evict_mapped({static_cast<const std::byte*>(first) - into_page, into_page + size});
}

}  // namespace ferrule
