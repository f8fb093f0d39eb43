#include "base/system/threads.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <memory>

namespace ferrule {
namespace {

struct Task {
  void (*run)(void*);
  void* argument;
};

void* run_task(void* owned) {
  const Task task = *std::unique_ptr<Task>(static_cast<Task*>(owned));
  task.run(task.argument);
  return nullptr;
}

}  // namespace

bool start_thread(void (*run)(void*), void* argument) {
  // musl gives a thread 128 KiB, and macOS 512.
  constexpr size_t kLeastStack = 2 << 20;
  auto* task = new Task{run, argument};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  size_t stack = 0;
  pthread_attr_getstacksize(&attributes, &stack);
  pthread_attr_setstacksize(&attributes, std::max(stack, kLeastStack));
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

  // A thread starts with its parent's mask.
  sigset_t blocked;
  sigset_t saved;
  sigfillset(&blocked);
  for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) sigdelset(&blocked, own);
  pthread_sigmask(SIG_BLOCK, &blocked, &saved);
  pthread_t thread;
  const bool has_started = pthread_create(&thread, &attributes, run_task, task) == 0;
  pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  pthread_attr_destroy(&attributes);
  if (!has_started) delete task;
  return has_started;
}

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) { pthread_atfork(before, in_parent, in_child); }

}  // namespace ferrule
