#pragma once

#include <cstdint>

#include "base/function_ref.h"

// Watches for what a real-time thread must not do, and makes allocations fail.
namespace ferrule::testing {

struct Intrusions {
  int allocations = 0;
};

/// Of this thread.
Intrusions count_intrusions(FunctionRef<void()> action);

/// Of all threads.
int64_t living_allocations();

/// While it lives, the allocation of number `first` fails, on whichever thread. If it lasts, so do all that follow.
class Shortage {
 public:
  Shortage(int64_t first, bool lasts);
  ~Shortage();
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;

  static bool has_struck();
};

}  // namespace ferrule::testing
