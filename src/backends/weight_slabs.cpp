#include "backends/weight_slabs.h"

#include <algorithm>

#include "base/memory.h"

namespace ferrule {

WeightSlabs::Block WeightSlabs::take(size_t bytes) {
  // Slabs grow, so that a small model takes little memory and a large one gets huge pages.
  constexpr size_t kFirstSlab = 64 << 10;
  constexpr size_t kLargestSlab = 32 << 20;
  if (!slab_ || used_ + bytes > size_) {
    const size_t size = std::max(bytes + kAlignment, slab_ ? std::min(size_ * 4, kLargestSlab) : kFirstSlab);
    slab_ = allocate(size);
    end_ = new (slab_.get()) End;
    size_ = size;
    used_ = kAlignment;
  }
  used_ += bytes;
  end_->store(slab_.get() + used_, std::memory_order_relaxed);
  return {{slab_, slab_.get() + used_ - bytes}, end_};
}

}  // namespace ferrule
