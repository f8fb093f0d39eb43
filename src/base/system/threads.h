#pragma once

namespace ferrule {

/// Starts a thread that is never joined; false if the system refuses. Its stack is large enough for the kernels, and
/// it takes no signal that is sent to the process, which its owner may mean to wait for.
bool start_thread(void (*run)(void*), void* argument);

/// Whether this is the thread that the process started with, or on Windows the one that loaded the library.
bool is_main_thread();

/// Each that is not null is called round every fork. Windows has none.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

}  // namespace ferrule
