#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/core_traits.h"
#include "base/cores.h"
#include "base/fail.h"
#include "base/float_mode.h"
#include "base/thread_pool.h"
#include "support/graphs.h"

namespace ferrule::testing {
namespace {

/// Whether each item ran once, and no two calls at once had the same thread index.
bool shares_out(int threads, int64_t count) {
  std::vector<std::atomic<int>> visits(count);
  std::vector<std::atomic<int>> inside(threads);
  std::atomic<bool> sound = true;
  parallel_for(threads, count, [&](int64_t item, int thread) {
    if (++inside.at(thread) != 1) sound = false;
    ++visits.at(item);
    --inside[thread];
  });
  return sound && std::all_of(visits.begin(), visits.end(), [](const auto& times) { return times == 1; });
}

/// Returns only if a worker takes part, since each of two items waits for the other.
void meet_a_worker(FunctionRef<void(int thread)> then) {
  std::atomic<int> arrived = 0;
  parallel_for(2, 2, [&](int64_t /*item*/, int thread) {
    for (++arrived; arrived < 2;) std::this_thread::yield();
    then(thread);
  });
}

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

TEST(ThreadPool, LeavesSignalsToTheOwnersThreads) {
  std::array<int, 2> blocked{};
  meet_a_worker([&](int thread) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    blocked[thread] = sigismember(&mask, SIGTERM);
  });
  EXPECT_EQ(blocked, (std::array{0, 1}));
}

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)  // QEMU and the sanitizer cannot start threads after a fork.
TEST(ThreadPool, StartsAfreshInAForkedChild) {
  ASSERT_TRUE(shares_out(3, 100));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meet_a_worker([](int /*thread*/) {});
    _exit(shares_out(3, 100) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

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

/// A made-up /sys and /proc.
class CoresTest : public ::testing::Test {
 protected:
  ~CoresTest() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& content) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << content;
  }
  Cores find() const { return find_cores({0, 1, 2, 3, 6, 7}, root_); }
  CoreTraits traits() const { return find_core_traits(3, root_); }

 private:
  std::string root_ = text(::testing::TempDir(), "ferrule_cores_", getpid());
};

TEST_F(CoresTest, AreTheAllowedOnesWhenTheSystemSaysNothing) {
  EXPECT_EQ(find().count, 6);
  EXPECT_FALSE(find().mixed);
}

TEST_F(CoresTest, HaveTheKindAndTheCachesThatTheSystemStates) {
  const std::string core = "/sys/devices/system/cpu/cpu3/";
  write(core + "regs/identification/midr_el1", "0x00000000410fd034\n");
  EXPECT_EQ(traits().kind, CoreKind::CortexA53);
  EXPECT_EQ(traits().name, "Cortex-A53");
  write(core + "regs/identification/midr_el1", "0x00000000410fd083\n");
  const auto add_cache = [&](int index, const char* level, const char* type, const char* size, const char* sharers) {
    for (const auto& [name, value] :
         {std::pair{"level", level}, {"type", type}, {"size", size}, {"shared_cpu_map", sharers}}) {
      write(text(core, "cache/index", index, "/", name), value);
    }
  };
  add_cache(0, "1", "Data", "64K", "8");
  add_cache(1, "1", "Instruction", "48K", "8");
  add_cache(2, "2", "Unified", "1024K", "00000000,0000000f");
  EXPECT_EQ(traits().kind, CoreKind::Any);
  EXPECT_EQ(traits().level1_bytes, 64 << 10);
  EXPECT_EQ(traits().level2_bytes, 256 << 10);
}

TEST_F(CoresTest, LeaveOutTheLittleOnes) {
  const std::array capacities{400, 400, 400, 850, 850, 850, 850, 1024};
  for (size_t cpu = 0; cpu < capacities.size(); ++cpu) {
    write(text("/sys/devices/system/cpu/cpu", cpu, "/cpu_capacity"), text(capacities[cpu]));
  }
  EXPECT_EQ(find().preferred, (std::vector{3, 6, 7}));
  EXPECT_TRUE(find().mixed);
}

TEST_F(CoresTest, KeepToTheTightestQuotaAboveTheGroup) {
  write("/proc/self/cgroup", "0::/pod/box\n");
  write("/sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
  EXPECT_EQ(find().count, 6);
  write("/sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(find().count, 3);
}

TEST_F(CoresTest, KeepToAQuotaOfTheOlderKind) {
  write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/box\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(find().count, 6);
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(find().count, 1);
}

}  // namespace
}  // namespace ferrule::testing
