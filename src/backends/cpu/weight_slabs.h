#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace ferrule::cpu {

/// While one lives, the weights that this thread packs adjoin each other. It lasts for the compiling of one program,
/// bodies included, since a slab that two models shared would outlive the first to be unloaded.
class WeightSlabs {
 public:
  using End = std::atomic<const std::byte*>;
  struct Block {
    std::shared_ptr<std::byte> memory;
    /// Where the part of its slab that is in use ends.
    const End* end;
  };

  WeightSlabs();
  ~WeightSlabs();
  WeightSlabs(const WeightSlabs&) = delete;
  WeightSlabs& operator=(const WeightSlabs&) = delete;

  /// From the thread's outermost WeightSlabs. `bytes` is a multiple of kAlignment.
  static Block take(size_t bytes);

 private:
  Block cut(size_t bytes);

  /// The latest slab, which starts with its End.
  std::shared_ptr<std::byte> slab_;
  End* end_ = nullptr;
  size_t size_ = 0;
  size_t used_ = 0;
};

}  // namespace ferrule::cpu
