#pragma once

#include <memory>
#include <span>

#include "base/arithmetic.h"

namespace ferrule {

/// Lends parts of some memory to Temporaries, for code that runs both while loading and where it must not allocate.
class ScratchStack {
 public:
  /// What a Temporary's size is rounded up to.
  static constexpr int64_t kGrain = 16;

  explicit ScratchStack(std::span<std::byte> memory) : free_(memory) {}

 private:
  template <class T>
  friend class Temporary;

  std::span<std::byte> free_;
};

/// An array that is not initialised. It lies on the stack if there is one with room, and otherwise on the heap.
/// Those of one stack end in the reverse order of their making, as local variables and members do.
template <class T>
class Temporary : public std::span<T> {
 public:
  Temporary(ScratchStack* stack, int64_t count) {
    const auto bytes = static_cast<size_t>(round_up(count * int64_t{sizeof(T)}, ScratchStack::kGrain));
    T* first = nullptr;
    if (stack && bytes <= stack->free_.size()) {
      stack_ = stack;
      free_before_ = stack->free_;
      stack->free_ = free_before_.subspan(bytes);
      first = reinterpret_cast<T*>(free_before_.data());
    } else if (count > 0) {
      own_ = std::make_unique_for_overwrite<T[]>(count);
      first = own_.get();
    }
    std::span<T>::operator=({first, static_cast<size_t>(count)});
  }
  ~Temporary() {
    if (stack_) stack_->free_ = free_before_;
  }
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;

 private:
  ScratchStack* stack_ = nullptr;
  std::span<std::byte> free_before_;
  std::unique_ptr<T[]> own_;
};

}  // namespace ferrule
