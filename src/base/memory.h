#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace ferrule {

/// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

/// Uninitialised, aligned memory. Throws a std::bad_alloc that names the size if there is not enough.
std::shared_ptr<std::byte> allocate(size_t bytes);

/// The same, but straight from the system and not from the heap, so that parts of it can be given back.
std::shared_ptr<std::byte> allocate_pages(size_t bytes);
/// Gives back the pages that lie wholly within a part of such memory, and says whether any did. They read as zeros.
bool discard_pages(std::span<std::byte> part);

/// Memory that is kept from run to run, and replaced only when it is too small.
class Buffer {
 public:
  /// Growing discards the contents. It takes a quarter more at least, since what grows once tends to grow again.
  std::byte* reserve(size_t bytes) {
    if (bytes > capacity_ || !memory_) {
      if (const size_t ample = capacity_ + capacity_ / 4; bytes < ample) bytes = ample;
      memory_.reset();
      capacity_ = 0;
      memory_ = allocate(bytes);
      capacity_ = bytes;
    }
    return memory_.get();
  }
  std::byte* data() const { return memory_.get(); }
  size_t capacity() const { return capacity_; }

 private:
  std::shared_ptr<std::byte> memory_;
  size_t capacity_ = 0;
};

}  // namespace ferrule
