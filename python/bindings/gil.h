#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "base/system/threads.h"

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
      while (true) std::this_thread::sleep_for(std::chrono::hours(24));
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
  static constexpr std::chrono::milliseconds kInterval{50};
  std::chrono::steady_clock::time_point next;

  bool operator()() {
    if (current_stop_flag && current_stop_flag->is_set) return true;
    const auto now = std::chrono::steady_clock::now();
    if (now < next) return false;
    next = now + kInterval;
    if (!is_main_thread()) return false;  // Only the main thread runs handlers.
    const nanobind::gil_scoped_acquire gil;
    return PyErr_CheckSignals() != 0;
  }
};

}  // namespace ferrule::python
