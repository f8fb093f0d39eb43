#include "base/system/pages.h"

#include <malloc.h>

#include "base/system/windows/api.h"

namespace ferrule {

size_t page_size() {
  SYSTEM_INFO facts;
  GetSystemInfo(&facts);
  return facts.dwPageSize;
}

std::byte* take_pages(size_t bytes) {
  return static_cast<std::byte*>(VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
}

void free_pages(std::span<std::byte> all) { VirtualFree(all.data(), 0, MEM_RELEASE); }

void clear_pages(std::span<std::byte> pages) {
  VirtualFree(pages.data(), pages.size(), MEM_DECOMMIT);
  VirtualAlloc(pages.data(), pages.size(), MEM_COMMIT, PAGE_READWRITE);
}

// Large pages need a privilege that programs seldom have.
void allow_huge_pages(std::span<std::byte> /*pages*/, bool /*allows*/) {}

void trim_heap() { _heapmin(); }

}  // namespace ferrule
