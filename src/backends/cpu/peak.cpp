#include "ferrule/peak.h"

#include <chrono>
#include <cstring>

#include "backends/cpu/kernel_set.h"
#include "backends/cpu/work.h"
#include "base/cache.h"

namespace ferrule {
namespace {

/// The best of a few tries, in each of which every thread does `work(share)` and says how much that was.
double best_rate(int threads, int tries, FunctionRef<double(int64_t share)> work) {
  double best = 0;
  std::vector<double> amounts(threads);
  while (tries-- > 0) {
    const auto start = std::chrono::steady_clock::now();
    parallel_for(threads, threads, [&](int64_t share, int /*thread*/) { amounts[share] = work(share); });
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, amounts[0] * threads / elapsed.count());
  }
  return best;
}

}  // namespace

Peak measure_peak(int threads) {
  threads = thread_count(threads);
  const cpu::ProbeKernels& probe = cpu::kernels_for(chosen_isa()).probe;
  const int64_t own_bytes = round_up((int64_t{128} << 20) / threads, cpu::kProbeBytes);
  const std::shared_ptr<std::byte> memory = allocate(own_bytes * threads);
  const auto reading = [&](int64_t bytes, int passes) {
    return [=, &memory](int64_t share) {
      for (int pass = 0; pass < passes; ++pass) probe.read(memory.get() + share * own_bytes, bytes);
      return static_cast<double>(bytes * passes);
    };
  };
  // Pages that were never written all read as the same one.
  parallel_for(threads, threads,
               [&](int64_t share, int /*thread*/) { std::memset(memory.get() + share * own_bytes, 0, own_bytes); });
  const int64_t cached = std::min(round_up(core_cache_bytes() / 2, cpu::kProbeBytes), own_bytes);
  return {.flops = best_rate(threads, 20, [&](int64_t /*share*/) { return probe.multiply_add(200'000); }),
          .cache_bandwidth = best_rate(threads, 20, reading(cached, 50)),
          .memory_bandwidth = best_rate(threads, 3, reading(own_bytes, 1)),
          .cache_bytes = static_cast<double>(core_cache_bytes() * threads)};
}

}  // namespace ferrule
