#include "base/system/pages.h"

#include <malloc/malloc.h>
#include <sys/mman.h>

namespace ferrule {

// MADV_DONTNEED is only a hint here, so fresh pages take their place.
void clear_pages(std::span<std::byte> pages) {
  mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

void allow_huge_pages(std::span<std::byte> /*pages*/, bool /*allows*/) {}

void trim_heap() { malloc_zone_pressure_relief(nullptr, 0); }

}  // namespace ferrule
