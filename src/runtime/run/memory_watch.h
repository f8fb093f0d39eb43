#pragma once

#include <algorithm>
#include <cstddef>

namespace ferrule {

/// Tells when a session holds far more memory than its runs have lately needed.
class MemoryWatch {
 public:
  void start_run() {
    const bool was_small = this_run_ <= peak_ / kSmallShare && peak_ >= kWorthGivingBack;
    small_runs_ = was_small ? small_runs_ + 1 : 0;
    this_run_ = 0;
  }
  void note(size_t bytes) {
    this_run_ = std::max(this_run_, bytes);
    peak_ = std::max(peak_, bytes);
  }
  bool holds_too_much() const { return small_runs_ >= kPatience; }

 private:
  static constexpr size_t kSmallShare = 4;
  static constexpr size_t kWorthGivingBack = size_t{4} << 20;
  /// Fresh pages and new plans cost about as much as a run. Sizes that alternate thus lose a few per cent at most.
  static constexpr size_t kPatience = 32;

  size_t peak_ = 0;
  size_t this_run_ = 0;
  size_t small_runs_ = 0;
};

}  // namespace ferrule
