#pragma once

#include <cstddef>
#include <list>

namespace ferrule {

/// A small cache that drops the item used longest ago. Items do not move in memory, and finding one allocates nothing.
template <class Item, size_t Capacity>
class RecentlyUsed {
 public:
  /// Null if no item matches.
  template <class Predicate>
  Item* find(Predicate matches) {
    for (auto item = items_.begin(); item != items_.end(); ++item) {
      if (!matches(*item)) continue;
      items_.splice(items_.begin(), items_, item);
      return &*item;
    }
    return nullptr;
  }

  /// Null if there is none.
  const Item* latest() const { return items_.empty() ? nullptr : &items_.front(); }

  Item& add(Item item) {
    if (items_.size() == Capacity) items_.pop_back();
    return items_.emplace_front(std::move(item));
  }

 private:
  std::list<Item> items_;
};

}  // namespace ferrule
