#include "base/system/pages.h"

#include <sys/mman.h>
#include <unistd.h>

namespace ferrule {

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

std::byte* take_pages(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<std::byte*>(memory);
}

void free_pages(std::span<std::byte> all) { munmap(all.data(), all.size()); }

}  // namespace ferrule
