#pragma once

#include <cstddef>
#include <span>

// Memory straight from the system, in whole pages.
namespace ferrule {

size_t page_size();

/// Null if there is not enough.
std::byte* take_pages(size_t bytes);
void free_pages(std::span<std::byte> all);
/// Gives back the memory behind some of them, which then read as zeros.
void clear_pages(std::span<std::byte> pages);

/// Only a hint. A system that makes huge pages fills cleared ones in again to do so.
void allow_huge_pages(std::span<std::byte> pages, bool allows);

/// Gives the system back the heap's free pages, where the C library would otherwise keep those between live blocks.
void trim_heap();

}  // namespace ferrule
