#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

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

}  // namespace ferrule::python
