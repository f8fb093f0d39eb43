#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "ferrule/error.h"

namespace ferrule {

inline constexpr size_t kMaxRank = 8;

/// One `T` for each axis of a tensor: a vector that never allocates.
template <class T>
class PerAxis {
 public:
  using value_type = T;

  PerAxis() = default;
  PerAxis(std::initializer_list<T> items) : PerAxis(items.begin(), items.end()) {}
  explicit PerAxis(size_t rank, T item = T{}) {
    while (size_ < rank) push_back(item);
  }
  template <class Item>
  PerAxis(const Item* first, const Item* last) {
    for (; first != last; ++first) push_back(T(*first));
  }
  /// From any range, such as a `std::vector`.
  template <class Range>
  requires requires(const Range& range) { range.begin(); }
  explicit PerAxis(const Range& range) {
    for (const auto& item : range) push_back(T(item));
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t axis) { return items_[axis]; }
  const T& operator[](size_t axis) const { return items_[axis]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }
  T* data() { return items_.data(); }
  const T* data() const { return items_.data(); }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }

  void push_back(T item) { insert(size_, item); }
  void pop_back() { --size_; }
  void insert(size_t axis, T item) {
    if (size_ >= kMaxRank) too_many_axes();
    for (size_t i = size_++; i > axis; --i) items_[i] = items_[i - 1];
    items_[axis] = item;
  }
  void erase(size_t axis) {
    for (size_t i = axis + 1; i < size_; ++i) items_[i - 1] = items_[i];
    --size_;
  }

  bool operator==(const PerAxis& other) const {
    if (size_ != other.size_) return false;
    for (size_t axis = 0; axis < size_; ++axis) {
      if (!(items_[axis] == other.items_[axis])) return false;
    }
    return true;
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void too_many_axes() {
    throw LimitError("a tensor has more than 8 axes");
  }

  std::array<T, kMaxRank> items_{};
  size_t size_ = 0;
};

using Shape = PerAxis<int64_t>;

/// The product of the sizes. Throws if one is negative, or if no memory could hold that many elements.
FERRULE_API int64_t element_count(const Shape& shape);

}  // namespace ferrule
