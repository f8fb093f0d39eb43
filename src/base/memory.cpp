#include "base/memory.h"

#include <array>
#include <cstdint>
#include <cstdio>
#include <new>

#include "base/system/pages.h"

namespace ferrule {

namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr size_t kSmall = 0;  // Slack would hide overruns.
#else
constexpr size_t kSmall = 4096;
#endif

/// It is no Error, so that no handler takes it for a fault of the model and carries on. public_call makes it one.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(size_t bytes) {
    std::snprintf(message_.data(), message_.size(), "out of memory: cannot allocate %zu bytes", bytes);
  }
  const char* what() const noexcept override { return message_.data(); }

 private:
  std::array<char, 64> message_;
};

/// One plain allocation with slack, which also holds the count of references. An aligned one takes the heap's slow
/// path, and that would show in the run of a tiny model.
std::shared_ptr<std::byte> allocate_small(size_t bytes) {
  size_t room = bytes + kAlignment;
  std::shared_ptr<std::byte[]> block = std::make_shared_for_overwrite<std::byte[]>(room);
  void* first = block.get();
  return {std::move(block), static_cast<std::byte*>(std::align(kAlignment, bytes, first, room))};
}

}  // namespace

std::shared_ptr<std::byte> allocate(size_t bytes) {
  if (bytes < kSmall) return allocate_small(bytes);
  // Weights and arenas are streamed through, so large pages save both page faults and TLB misses.
  constexpr size_t kHugePage = size_t{2} << 20;
  const std::align_val_t alignment{bytes >= kHugePage ? kHugePage : kAlignment};
  void* memory = ::operator new(bytes, alignment, std::nothrow);
  if (!memory) throw OutOfMemory(bytes);
  if (bytes >= kHugePage) allow_huge_pages({static_cast<std::byte*>(memory), bytes / kHugePage * kHugePage}, true);
  return {static_cast<std::byte*>(memory), [alignment](std::byte* block) { ::operator delete(block, alignment); }};
}

std::shared_ptr<std::byte> allocate_pages(size_t bytes) {
  std::byte* memory = take_pages(bytes);
  if (!memory) throw OutOfMemory(bytes);
  allow_huge_pages({memory, bytes}, true);
  return {memory, [bytes](std::byte* block) { free_pages({block, bytes}); }};
}

bool discard_pages(std::span<std::byte> part) {
  const size_t page = page_size();
  const size_t before = -reinterpret_cast<uintptr_t>(part.data()) % page;
  if (part.size() < before + page) return false;
  clear_pages(part.subspan(before, (part.size() - before) / page * page));
  return true;
}

}  // namespace ferrule
