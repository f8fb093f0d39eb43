#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <atomic>
#include <ctime>

namespace ferrule::python {

/// Lets other Python threads run while it lives.
class GilReleased {
 public:
  GilReleased() : state_(PyEval_SaveThread()) {}
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;

  ~GilReleased() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // At exit, Python before 3.14 ends a daemon thread by unwinding its stack, which here would abort the process.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_;
};

/// Lets any thread stop the runs that it is given to.
struct StopFlag {
  std::atomic<bool> is_set = false;
};
/// That of the run which this thread is making, if it has one.
inline thread_local const StopFlag* current_stop_flag = nullptr;

/// Runs Python's signal handlers now and then, so that Ctrl-C stops a run. A handler's exception stays pending.
/// It heeds a StopFlag too.
struct SignalWatch {
  static constexpr int64_t kMilliseconds = 50;
  int64_t next = 0;

  bool operator()() {
    if (current_stop_flag && current_stop_flag->is_set) return true;
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    const int64_t now = int64_t{time.tv_sec} * 1000 + time.tv_nsec / 1'000'000;
    if (now < next) return false;
    next = now + kMilliseconds;
    if (gettid() != getpid()) return false;  // Only the main thread runs handlers.
    const nanobind::gil_scoped_acquire gil;
    return PyErr_CheckSignals() != 0;
  }
};

}  // namespace ferrule::python
