#include "base/core_traits.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>

#include "base/cores.h"
#include "base/made_once.h"
#include "base/text.h"

namespace ferrule {
namespace {

/// Empty if the file is missing.
std::string read_word(const std::string& path) {
  std::string word;
  std::ifstream file(path);
  file.exceptions(file ? std::ios::badbit : std::ios::goodbit);  // A stream would swallow a failed allocation.
  file >> word;
  return word;
}

/// Of a mask in hexadecimal digits.
int count_processors(const std::string& mask) {
  int count = 0;
  for (const char digit : mask) count += std::popcount(std::strtoul(std::string(1, digit).c_str(), nullptr, 16));
  return std::max(count, 1);
}

/// From the register MIDR_EL1, which has the implementer in bits 24 to 31 and the part in bits 4 to 15.
CoreKind kind_of_arm_core(uint64_t midr) {
  // Arm's Cortex-A53, A35, A55, A510 and A520, and Qualcomm's Kryo Silver cores, which are the A53 and the A55.
  constexpr uint64_t kInOrder[] = {0x41D03, 0x41D04, 0x41D05, 0x41D46, 0x41D80, 0x51801, 0x51803, 0x51805};
  const uint64_t model = (midr >> 24 & 0xFF) << 12 | (midr >> 4 & 0xFFF);
  return std::ranges::count(kInOrder, model) > 0 ? CoreKind::InOrder : CoreKind::OutOfOrder;
}

}  // namespace

CoreTraits find_core_traits(std::span<const int> processors, const std::string& root) {
  const std::string folder = text(root, "/sys/devices/system/cpu/cpu", processors.empty() ? 0 : processors.back());
  CoreTraits traits{
      kind_of_arm_core(std::strtoull(read_word(folder + "/regs/identification/midr_el1").c_str(), nullptr, 16))};
  // Many boards do not describe their caches. In-order cores are mostly built with this much each.
  if (traits.kind == CoreKind::InOrder) traits.level2_bytes = 128 << 10;
  const int threads_in_a_core = count_processors(read_word(folder + "/topology/thread_siblings"));
  for (int index = 0; index < 4; ++index) {
    const auto entry = [&](const char* name) { return read_word(text(folder, "/cache/index", index, "/", name)); };
    const int64_t bytes = std::strtoll(entry("size").c_str(), nullptr, 10) << 10;
    if (bytes <= 0 || entry("type") == "Instruction") continue;
    const int cores = std::max(count_processors(entry("shared_cpu_map")) / threads_in_a_core, 1);
    if (entry("level") == "1") traits.level1_bytes = bytes;
    if (entry("level") == "2") traits.level2_bytes = bytes / cores;
  }
  return traits;
}

const CoreTraits& core_traits() {
  return made_once([] {
#if defined(__x86_64__) && defined(_SC_LEVEL2_CACHE_SIZE)
    // The C library has asked the processor already, which is quicker than the files and right in a container too.
    const CoreTraits told{CoreKind::OutOfOrder, sysconf(_SC_LEVEL1_DCACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE)};
    if (told.level1_bytes > 0 && told.level2_bytes > 0) return told;
#endif
    return find_core_traits(usable_cores().preferred, "");
  });
}

}  // namespace ferrule
