#include <bit>

#include "base/fail.h"
#include "base/float_mode.h"
#include "base/loops.h"
#include "support/graphs.h"

namespace ferrule::testing {
namespace {

TEST(ThreadPool, RunsEachItemOnce) {
  for (const int threads : {1, 2, 3, 7}) {
    for (const int64_t count : {0, 1, 2, 5, 1000}) EXPECT_TRUE(shares_out(threads, count)) << threads << " " << count;
  }
}

TEST(ThreadPool, ServesSeveralCallersAndNestedLoops) {
  std::atomic<int> faults = 0;
  const auto call = [&] {
    for (int round = 0; round < 100; ++round) {
      parallel_for(3, 4, [&](int64_t /*item*/, int /*thread*/) { faults += shares_out(2, 9) ? 0 : 1; });
    }
  };
  std::thread other(call);
  call();
  other.join();
  EXPECT_EQ(faults, 0);
}

TEST(ThreadPool, PassesOnAWorkersExceptionAndCarriesOn) {
  EXPECT_EQ(error_of([] { meet_a_worker([](int thread) { require(thread == 0, "from a worker"); }); }),
            "from a worker");
  EXPECT_TRUE(shares_out(2, 100));
}

TEST(ThreadPool, WakesAWorkerThatHasGoneToSleep) {
  std::atomic<int> indices = 0;
  for (int round = 0; round < 3; ++round) {
    meet_a_worker([&](int thread) { indices += thread; });
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  EXPECT_EQ(indices, 3);
}

#if defined(__x86_64__) || defined(__ARM_FP)
TEST(FloatMode, LastsForItsScopeOnly) {
  const auto halved_smallest = [] {
    const volatile float smallest = std::numeric_limits<float>::min();
    const volatile float half = smallest / 2;
    return std::bit_cast<uint32_t>(float{half});
  };
  {
    const ScopedDenormals flushing(Denormals::Flush);
    EXPECT_EQ(halved_smallest(), 0);
    const FloatMode plain;
    EXPECT_NE(halved_smallest(), 0);
  }
  EXPECT_NE(halved_smallest(), 0);
}
#endif

}  // namespace
}  // namespace ferrule::testing
