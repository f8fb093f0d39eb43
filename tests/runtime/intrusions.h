#pragma once

#include "base/function_ref.h"

// Watches for what a real-time thread must not do.
namespace ferrule::testing {

struct Intrusions {
  int allocations = 0;
  int locks = 0;
};

/// Of this thread.
Intrusions count_intrusions(FunctionRef<void()> action);

/// Does `action` in a child process that any system call kills. Where the system cannot do that, the answer is no.
bool makes_system_calls(FunctionRef<void()> action);

}  // namespace ferrule::testing
