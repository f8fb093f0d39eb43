#include "base/memory.h"

#include <sys/mman.h>

#include <new>

#include "base/fail.h"

namespace ferrule {

std::shared_ptr<std::byte> allocate(size_t bytes) {
  // Weights and arenas are streamed through, so large pages save both page faults and TLB misses.
  constexpr size_t kHugePage = size_t{2} << 20;
  const std::align_val_t alignment{bytes >= kHugePage ? kHugePage : kAlignment};
  void* memory = ::operator new(bytes, alignment, std::nothrow);
  require(memory != nullptr, "out of memory: cannot allocate ", bytes, " bytes");
  if (bytes >= kHugePage) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), [alignment](std::byte* block) { ::operator delete(block, alignment); }};
}

}  // namespace ferrule
