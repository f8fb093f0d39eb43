#include "base/core_traits.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>

#include "base/core_identity.h"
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

}  // namespace

CoreTraits find_core_traits(int processor, const std::string& root) {
  const std::string folder = text(root, "/sys/devices/system/cpu/cpu", processor);
  const std::string midr = read_word(folder + "/regs/identification/midr_el1");
  CoreTraits traits = midr.empty() ? identify_own_core() : identify_arm_core(std::strtoull(midr.c_str(), nullptr, 16));
  if (traits.name.empty()) traits.name = brand_of_own_core();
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
    CoreTraits told = identify_own_core();
    told.level1_bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE);
    told.level2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (told.level1_bytes > 0 && told.level2_bytes > 0) return told;
#endif
    const std::vector<int>& preferred = usable_cores().preferred;
    return find_core_traits(preferred.empty() ? 0 : preferred.back(), "");
  });
}

}  // namespace ferrule
