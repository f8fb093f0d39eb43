#include "base/system/pages.h"

#include <malloc.h>
#include <sys/mman.h>

namespace ferrule {

void clear_pages(std::span<std::byte> pages) { madvise(pages.data(), pages.size(), MADV_DONTNEED); }

void allow_huge_pages(std::span<std::byte> pages, bool allows) {
  madvise(pages.data(), pages.size(), allows ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace ferrule
