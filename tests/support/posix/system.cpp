#include "support/system.h"

#include <sys/mman.h>

#include <cstdlib>

namespace ferrule::testing {

void* aligned_block(size_t bytes, size_t alignment) {
  void* block = nullptr;
  return posix_memalign(&block, alignment, bytes) == 0 ? block : nullptr;
}

void free_aligned_block(void* block) { std::free(block); }

bool forbid_pages(std::byte* first, size_t bytes) { return mprotect(first, bytes, PROT_NONE) == 0; }

}  // namespace ferrule::testing
