#include "base/system/threads.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace ferrule {

// glibc has gettid only since 2.30.
bool is_main_thread() { return syscall(SYS_gettid) == getpid(); }

}  // namespace ferrule
