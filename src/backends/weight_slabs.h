#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace ferrule {

/// Memory for packed weights, in which those that are packed in turn adjoin each other. A slab that two models shared
/// would outlive the first to be unloaded, so each program has its own.
class WeightSlabs {
 public:
  using End = std::atomic<const std::byte*>;
  struct Block {
    std::shared_ptr<std::byte> memory;
    /// Where the part of its slab that is in use ends.
    const End* end;
  };

  /// `bytes` is a multiple of kAlignment.
  Block take(size_t bytes);

 private:
  /// The latest slab, which starts with its End.
  std::shared_ptr<std::byte> slab_;
  End* end_ = nullptr;
  size_t size_ = 0;
  size_t used_ = 0;
};

}  // namespace ferrule
