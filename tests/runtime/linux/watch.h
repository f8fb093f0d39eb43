#pragma once

#include "base/function_ref.h"

namespace ferrule::testing {

/// How many mutexes this thread locks meanwhile.
int count_locks(FunctionRef<void()> action);

/// Does `action` in a child process that any system call kills. Where the system cannot do that, the answer is no.
bool makes_system_calls(FunctionRef<void()> action);

}  // namespace ferrule::testing
