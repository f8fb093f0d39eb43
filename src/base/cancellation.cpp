#include "base/cancellation.h"

#include "ferrule/error.h"

namespace ferrule {
namespace {

/// A tenth of a millisecond in the fastest kernels, and a few milliseconds in a plain evaluation.
constexpr int64_t kWorkBetweenQuestions = int64_t{1} << 22;

}  // namespace

void Cancellation::check() {
  work_since_asking_ = 0;
  if (!ask_()) return;
  stopped_.store(true, std::memory_order_relaxed);
  throw Cancelled();
}

void Cancellation::check_after(int64_t work) {
  if (stopped_.load(std::memory_order_relaxed)) throw Cancelled();
  if (std::this_thread::get_id() != caller_ || (work_since_asking_ += work) < kWorkBetweenQuestions) return;
  check();
}

}  // namespace ferrule
