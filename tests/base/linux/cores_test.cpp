#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/system/linux/sysfs.h"
#include "base/text.h"

namespace ferrule::testing {
namespace {

/// A made-up /sys and /proc.
class CoresTest : public ::testing::Test {
 protected:
  ~CoresTest() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& content) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << content;
  }
  Cores find() const { return find_cores({0, 1, 2, 3, 6, 7}, root_); }
  CoreTraits traits() const { return find_core_traits(3, {}, root_); }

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
