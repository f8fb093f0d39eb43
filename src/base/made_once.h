#pragma once

#include <atomic>
#include <memory>

namespace ferrule {

/// What the lambda `make` returns, kept from the first call on. Threads that come at once may each call it.
///
/// It stands in for a static local, whose hidden lock a forked child may find taken for ever, and which is destroyed
/// at exit, while other threads may still use it.
template <class Make>
auto& made_once(Make make) {
  using Made = decltype(make());
  static constinit std::atomic<Made*> kept = nullptr;
  Made* first = kept.load(std::memory_order_acquire);
  if (first) return *first;
  std::unique_ptr<Made> made(new Made(make()));
  return kept.compare_exchange_strong(first, made.get()) ? *made.release() : *first;
}

}  // namespace ferrule
