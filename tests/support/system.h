#pragma once

#include <cstddef>

// What the tests need of each system, beyond what the library does.
namespace ferrule::testing {

/// Not from operator new, which some tests replace. Null if there is not enough.
void* aligned_block(size_t bytes, size_t alignment);
void free_aligned_block(void* block);

/// Whether whole pages from `take_pages` could be made to end the process when they are touched.
bool forbid_pages(std::byte* first, size_t bytes);

}  // namespace ferrule::testing
