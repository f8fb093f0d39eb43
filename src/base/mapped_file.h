#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace ferrule {

/// Read-only bytes, and whatever keeps them alive.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// Maps a regular file. Throws an Error that says why if it cannot; the caller adds the file's name.
SharedBytes map_file(const std::string& path);

/// Hints that bytes will not be read again soon. If they lie in a mapped file, their pages leave the process's memory,
/// and come back from the file when touched. Any other memory is left alone.
void release_pages(const void* first, size_t size);

}  // namespace ferrule
