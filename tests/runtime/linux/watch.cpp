#include "runtime/linux/watch.h"

#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

thread_local int locks = 0;

}  // namespace

// The linker sends the library's calls here.
extern "C" int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
extern "C" int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  ++locks;
  return __real_pthread_mutex_lock(mutex);
}

namespace ferrule::testing {

int count_locks(FunctionRef<void()> action) {
  locks = 0;
  action();
  return locks;
}

bool makes_system_calls([[maybe_unused]] FunctionRef<void()> action) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return false;  // The sanitizers make their own.
#else
  const pid_t child = fork();
  if (child == 0) {
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0) action();
    syscall(SYS_exit, 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status != 0;
#endif
}

}  // namespace ferrule::testing
