#include "backends/cpu/description.h"

#include <gtest/gtest.h>

#include "base/core_identity.h"

namespace ferrule::testing {
namespace {

TEST(CpuDescription, NamesBigAndLittleCores) {
  const auto traits = [](int processor) { return identify_arm_core(processor < 2 ? 0x412fd050 : 0x414fd0b1); };
  const std::vector<std::string> lines = cpu::describe({{0, 1, 2}, {2}, true, 1}, chosen_isa(), traits);
  ASSERT_EQ(lines.size(), 4);
  EXPECT_EQ(lines[1], "2 x Cortex-A55, each with 32 KiB of L1 and 128 KiB of L2 cache, left idle as the slower kind");
  EXPECT_EQ(lines[2], "1 x Cortex-A76, each with 32 KiB of L1 and 512 KiB of L2 cache");
  EXPECT_EQ(lines[3].find("a55"), std::string::npos) << lines[3];
}

}  // namespace
}  // namespace ferrule::testing
