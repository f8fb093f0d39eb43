#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

namespace ferrule {

/// One run's use of SessionOptions::cancelled. Any thread of the run may call it, and only the caller's own asks.
class Cancellation {
 public:
  explicit Cancellation(const std::function<bool()>& ask) : ask_(ask) {}

  /// Throws Cancelled if the run is to stop.
  void check();
  /// The same within a step, which has done about `work` more multiplications. It asks only now and then.
  void check_after(int64_t work);

 private:
  const std::function<bool()>& ask_;
  std::thread::id caller_ = std::this_thread::get_id();
  int64_t work_since_asking_ = 0;
  std::atomic<bool> stopped_ = false;
};

}  // namespace ferrule
