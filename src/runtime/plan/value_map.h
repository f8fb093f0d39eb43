#pragma once

#include <bit>
#include <vector>

#include "graph/graph.h"

namespace ferrule {

/// An item for some of a graph's values. It takes room only for those, since a graph may have as many stages as nodes,
/// and allocates only once, since a decoder makes a plan for each token.
template <class Item>
class ValueMap {
 public:
  explicit ValueMap(size_t capacity) : slots_(std::bit_ceil(2 * capacity + 1)) { items_.reserve(capacity); }

  /// Null if there is none. Items never move.
  Item* find(const Value* value) const { return slots_[position(value)].item; }
  Item& add(const Value* value, Item item) {
    Item& added = items_.emplace_back(std::move(item));
    slots_[position(value)] = {value, &added};
    return added;
  }

 private:
  struct Slot {
    const Value* value = nullptr;
    Item* item = nullptr;
  };

  size_t position(const Value* value) const {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    const size_t mask = slots_.size() - 1;
    size_t at = static_cast<size_t>(value->id * kGoldenRatio >> 32) & mask;
    while (slots_[at].value && slots_[at].value != value) at = (at + 1) & mask;
    return at;
  }

  std::vector<Slot> slots_;
  std::vector<Item> items_;
};

}  // namespace ferrule
