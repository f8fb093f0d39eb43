#include "base/cores.h"

#include <sched.h>

#include <algorithm>
#include <climits>
#include <fstream>

#include "base/arithmetic.h"
#include "base/made_once.h"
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

std::vector<int> allowed_processors() {
  cpu_set_t set;
  CPU_ZERO(&set);
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> processors;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) processors.push_back(cpu);
  }
  return processors;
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

const Cores& usable_cores() {
  return made_once([] { return find_cores(allowed_processors(), ""); });
}

void run_on(const std::vector<int>& processors) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : processors) CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
}

}  // namespace ferrule
