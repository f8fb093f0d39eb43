#include "backends/arena_layout.h"

#include <algorithm>
#include <vector>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/memory.h"

namespace ferrule {

size_t lay_out_arena(std::span<ArenaBlock* const> blocks) {
  std::vector<ArenaBlock*> arrivals(blocks.begin(), blocks.end());
  std::stable_sort(arrivals.begin(), arrivals.end(),
                   [](const ArenaBlock* a, const ArenaBlock* b) { return a->first_step < b->first_step; });
  std::vector<const ArenaBlock*> live;  // By offset.
  size_t total = 0;
  for (ArenaBlock* block : arrivals) {
    std::erase_if(live, [&](const ArenaBlock* other) { return other->last_step < block->first_step; });
    auto next = live.begin();
    block->offset = 0;
    for (; next != live.end() && (*next)->offset - block->offset < block->bytes; ++next) {
      block->offset = (*next)->offset + round_up(static_cast<int64_t>((*next)->bytes), kAlignment);
    }
    require(block->offset < SIZE_MAX / 2 && block->bytes < SIZE_MAX / 2,
            "the working memory exceeds any address space");
    live.insert(next, block);
    total = std::max(total, block->offset + block->bytes);
  }
  return total;
}

}  // namespace ferrule
