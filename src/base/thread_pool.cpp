#include "base/thread_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

#include "base/fail.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "base/system/processors.h"
#include "base/system/threads.h"

namespace ferrule {
namespace {

using Clock = std::chrono::steady_clock;

/// Longer than the gaps within a run and between back-to-back runs, since waking a thread takes tens of microseconds.
constexpr std::chrono::microseconds kSpinTime{1000};

/// One turn of a waiting loop. Now and then it yields, in case the awaited thread needs this very core.
void relax(unsigned turn) {
  if (turn % 1024 == 1023) return std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

struct Job;

/// One thread's part in a job.
struct alignas(kAlignment) Share {
  /// The items that remain: the first in the low half, and the end in the high half.
  std::atomic<uint64_t> range;
  std::atomic<bool> finished;
  Job* job;

  /// -1 if none remains.
  int64_t take(bool from_front) {
    uint64_t seen = range.load(std::memory_order_relaxed);
    while (true) {
      const uint32_t first = seen;
      const uint32_t end = seen >> 32;
      if (first == end) return -1;
      const uint64_t rest = from_front ? seen + 1 : seen - (uint64_t{1} << 32);
      if (range.compare_exchange_weak(seen, rest, std::memory_order_relaxed)) return from_front ? first : end - 1;
    }
  }
};

struct Job {
  FunctionRef<void(int64_t, int)> work;
  Share* shares;
  int threads;
  /// The caller's, so that an item gives the same result on any thread.
  Denormals denormals = FloatMode::denormals();
  std::atomic_flag failed;
  std::exception_ptr failure;

  void run(int thread) noexcept {
    try {
      for (int k = 0; k < threads; ++k) {
        Share& share = shares[(thread + k) % threads];
        for (int64_t item = share.take(k == 0); item >= 0; item = share.take(k == 0)) work(item, thread);
      }
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  }
};

class alignas(kAlignment) Worker {
 public:
  /// False if the worker has other work.
  bool offer(Share* share) {
    void* idle = nullptr;
    if (!mailbox_.compare_exchange_strong(idle, share)) return false;
    if (asleep_.load()) {
      asleep_.store(0);
      asleep_.notify_one();
    }
    return true;
  }

  /// Withdraws the offer if the worker has not started, and else waits until it is done.
  void join(Share* share) {
    void* offered = share;
    if (mailbox_.load(std::memory_order_relaxed) == share && mailbox_.compare_exchange_strong(offered, nullptr)) return;
    for (unsigned turn = 0; !share->finished.load(std::memory_order_acquire); ++turn) relax(turn);
  }

  [[noreturn]] void serve() {
    const FloatMode mode;
    ScopedDenormals denormals(Denormals::Keep);
    while (true) {
      void* offered = await_offer();
      if (!mailbox_.compare_exchange_strong(offered, this)) continue;
      auto* share = static_cast<Share*>(offered);
      denormals.change_to(share->job->denormals);
      share->job->run(static_cast<int>(share - share->job->shares));
      mailbox_.store(nullptr, std::memory_order_release);
      share->finished.store(true, std::memory_order_release);
    }
  }

 private:
  void* await_offer() {
    Clock::time_point deadline;
    for (unsigned turn = 1;; ++turn) {
      if (void* offered = mailbox_.load(std::memory_order_relaxed)) return offered;
      relax(turn);
      if (turn == 256) deadline = Clock::now() + kSpinTime;
      if (turn % 256 != 0 || Clock::now() < deadline) continue;
      asleep_.store(1);
      if (!mailbox_.load()) asleep_.wait(1);
      asleep_.store(0);
      turn = 0;
    }
  }

  /// Null when idle, a Share when one is on offer, and `this` while at work.
  std::atomic<void*> mailbox_ = nullptr;
  std::atomic<int> asleep_ = 0;
};

class Pool {
 public:
  /// Starts workers until there are `count`, or the system refuses more. Returns how many there are.
  int grow_to(int count) {
    if (const int started = started_.load(std::memory_order_acquire); started >= count) return started;
    const std::lock_guard lock(starting_);
    if (Clock::now() < next_try_) return started_;
    try {
      const Cores& cores = usable_cores();
      for (; started_ < count; ++started_) {
        const bool on_big_core = cores.mixed && started_ + 1 < std::ssize(cores.preferred);
        if (!start_thread(on_big_core ? serve_on_big_core : serve, &workers[started_])) break;
      }
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the threads that there are do the work.
    }
    // Trying in every loop would take longer than the loops do.
    if (started_ < count) next_try_ = Clock::now() + std::chrono::milliseconds(100);
    return started_;
  }

  std::array<Worker, kMaxThreads - 1> workers;

 private:
  static void serve(void* worker) { static_cast<Worker*>(worker)->serve(); }
  static void serve_on_big_core(void* worker) {
    run_on(usable_cores().preferred);
    serve(worker);
  }

  std::atomic<int> started_ = 0;
  std::mutex starting_;
  Clock::time_point next_try_;
};

/// It has nothing to destroy at exit, when its threads are still there.
constinit Pool pool;

/// A forked child has none of the threads, so it starts afresh.
[[gnu::constructor]] void watch_forks() {
  on_fork(nullptr, nullptr, [] { std::construct_at(&pool); });
}

}  // namespace

int thread_count(int option) {
  require(option >= 0, "the number of threads is ", option, "; it must be positive, or 0 for all");
  return std::min(option ? option : usable_cores().count, kMaxThreads);
}

void parallel_for(int threads, int64_t count, FunctionRef<void(int64_t item, int thread)> work) {
  threads = static_cast<int>(std::min<int64_t>({threads, count, kMaxThreads}));
  if (threads <= 1) {
    for (int64_t item = 0; item < count; ++item) work(item, 0);
    return;
  }
  require(count <= UINT32_MAX, "a loop of ", count, " items is too long to share out");

  // Raw storage, so that only the shares in use are touched.
  alignas(Share) std::array<std::byte, sizeof(Share) * kMaxThreads> storage;
  Job job{work, reinterpret_cast<Share*>(storage.data()), threads};
  for (int thread = 0; thread < threads; ++thread) {
    const uint64_t first = count * thread / threads;
    const uint64_t end = count * (thread + 1) / threads;
    new (&job.shares[thread]) Share{end << 32 | first, false, &job};
  }

  const int workers = pool.grow_to(threads - 1);
  std::array<Worker*, kMaxThreads> helpers;
  int helping = 0;
  for (int k = 0; k < workers && helping + 1 < threads; ++k) {
    if (pool.workers[k].offer(&job.shares[helping + 1])) helpers[helping++] = &pool.workers[k];
  }
  job.run(0);
  for (int k = 0; k < helping; ++k) helpers[k]->join(&job.shares[k + 1]);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace ferrule
