#include "backends/arena_layout.h"

#include <algorithm>
#include <map>
#include <memory_resource>
#include <set>
#include <vector>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/memory.h"

namespace ferrule {
namespace {

/// The free parts of an arena.
class Gaps {
 public:
  size_t take(size_t bytes) {
    const auto gap = find(bytes);
    if (gap == by_offset_.end()) {
      require(bytes < SIZE_MAX / 2 - end_, "the working memory exceeds any address space");
      return (end_ += bytes) - bytes;
    }
    const auto [offset, size] = *gap;
    remove(gap);
    if (size > bytes) add(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(size_t offset, size_t bytes) {
    auto next = by_offset_.lower_bound(offset);
    if (next != by_offset_.end() && next->first == offset + bytes) {
      bytes += next->second;
      next = remove(next);
    }
    if (next != by_offset_.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
      offset = std::prev(next)->first;
      bytes += std::prev(next)->second;
      remove(std::prev(next));
    }
    if (offset + bytes == end_) {
      end_ = offset;
    } else {
      add(offset, bytes);
    }
  }

 private:
  using Gap = std::pmr::map<size_t, size_t>::iterator;

  /// The lowest that fits. Real models have few gaps; beyond those, taking the tightest keeps the layout linear.
  Gap find(size_t bytes) {
    constexpr int kLowGaps = 32;
    Gap gap = by_offset_.begin();
    for (int count = 0; count < kLowGaps; ++count, ++gap) {
      if (gap == by_offset_.end() || gap->second >= bytes) return gap;
    }
    const auto tightest = by_size_.lower_bound({bytes, 0});
    return tightest == by_size_.end() ? by_offset_.end() : by_offset_.find(tightest->second);
  }

  void add(size_t offset, size_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  Gap remove(Gap gap) {
    by_size_.erase({gap->second, gap->first});
    return by_offset_.erase(gap);
  }

  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::map<size_t, size_t> by_offset_{&memory_};
  std::pmr::set<std::pair<size_t, size_t>> by_size_{&memory_};
  /// Everything from here on is free.
  size_t end_ = 0;
};

size_t room_for(const ArenaBlock* block) {
  require(block->bytes < SIZE_MAX / 4, "the working memory exceeds any address space");
  return static_cast<size_t>(round_up(static_cast<int64_t>(block->bytes), kAlignment));
}

}  // namespace

size_t lay_out_arena(std::span<ArenaBlock* const> blocks) {
  std::vector<ArenaBlock*> arrivals;
  for (ArenaBlock* block : blocks) {
    block->offset = 0;
    if (block->bytes > 0) arrivals.push_back(block);
  }
  std::vector<ArenaBlock*> departures = arrivals;
  std::ranges::stable_sort(arrivals, {}, &ArenaBlock::first_step);
  std::ranges::sort(departures, {}, &ArenaBlock::last_step);

  Gaps gaps;
  size_t total = 0;
  auto leaving = departures.begin();
  for (ArenaBlock* block : arrivals) {
    for (; (*leaving)->last_step < block->first_step; ++leaving) gaps.give_back((*leaving)->offset, room_for(*leaving));
    block->offset = gaps.take(room_for(block));
    total = std::max(total, block->offset + block->bytes);
  }
  return total;
}

}  // namespace ferrule
