#pragma once

#include <cstddef>
#include <memory>

namespace ferrule {

/// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

/// Uninitialised, aligned memory. Throws a std::bad_alloc that names the size if there is not enough.
std::shared_ptr<std::byte> allocate(size_t bytes);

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
