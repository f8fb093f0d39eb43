#include "support/system.h"

#include <malloc.h>

#include "base/system/windows/api.h"

namespace ferrule::testing {

void* aligned_block(size_t bytes, size_t alignment) { return _aligned_malloc(bytes, alignment); }

void free_aligned_block(void* block) { _aligned_free(block); }

bool forbid_pages(std::byte* first, size_t bytes) { return VirtualFree(first, bytes, MEM_DECOMMIT) != 0; }

}  // namespace ferrule::testing
