#include "base/system/linux/sysfs.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <fstream>

#include "base/arithmetic.h"
#include "base/core_identity.h"
#include "base/text.h"

namespace ferrule {
namespace {

/// 0 if the file is missing.
int64_t read_number(const std::string& path) {
  int64_t number = 0;
  std::ifstream(path) >> number;
  return number;
}

/// In whole cores, rounded up. The two versions of cgroups keep it in different files.
int64_t quota_of(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    quota = read_number(folder + "/cpu.cfs_quota_us");
    period = read_number(folder + "/cpu.cfs_period_us");
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : INT_MAX;
}

/// The tightest quota of the process's groups and their ancestors.
int64_t cgroup_quota(const std::string& root) {
  int64_t quota = INT_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  groups.exceptions(std::ios::badbit);  // A stream would swallow a failed allocation.
  for (std::string line; std::getline(groups, line);) {
    const size_t controllers = line.find(':') + 1;
    const size_t path = line.find(":/", controllers);
    if (path == std::string::npos) continue;
    const std::string names = line.substr(controllers, path - controllers);
    if (!names.empty() && text(',', names, ',').find(",cpu,") == std::string::npos) continue;
    const std::string mount = text(root, "/sys/fs/cgroup", names.empty() ? "" : "/cpu");
    for (std::string group = line.substr(path + 1);; group.erase(group.rfind('/'))) {
      quota = std::min(quota, quota_of(mount + group));
      if (group.empty()) break;
    }
  }
  return quota;
}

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

Cores find_cores(const std::vector<int>& allowed, const std::string& root) {
  std::vector<int64_t> capacities;
  capacities.reserve(allowed.size());
  for (const int cpu : allowed) {
    capacities.push_back(read_number(text(root, "/sys/devices/system/cpu/cpu", cpu, "/cpu_capacity")));
  }
  const int64_t largest = allowed.empty() ? 0 : *std::max_element(capacities.begin(), capacities.end());
  Cores cores{allowed};
  // Little cores have about half the capacity of the biggest, or less; middle ones have three quarters or more.
  for (size_t k = 0; k < allowed.size(); ++k) {
    if (capacities[k] * 3 >= largest * 2) cores.preferred.push_back(allowed[k]);
  }
  cores.mixed = cores.preferred.size() < allowed.size();
  cores.count = static_cast<int>(std::clamp<int64_t>(std::ssize(cores.preferred), 1, cgroup_quota(root)));
  return cores;
}

CoreTraits find_core_traits(int processor, const CoreTraits& own, const std::string& root) {
  const std::string folder = text(root, "/sys/devices/system/cpu/cpu", processor);
  const std::string midr = read_word(folder + "/regs/identification/midr_el1");
  CoreTraits traits = midr.empty() ? own : identify_arm_core(std::strtoull(midr.c_str(), nullptr, 16));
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

}  // namespace ferrule
