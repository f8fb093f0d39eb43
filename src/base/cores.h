#pragma once

#include <string>
#include <vector>

namespace ferrule {

struct Cores {
  /// The processors that the process may run on.
  std::vector<int> allowed;
  /// The same without the little ones of a big.LITTLE part.
  std::vector<int> preferred;
  /// Whether any were left out as little.
  bool mixed = false;
  /// How many threads can work at once: the preferred processors, up to the cgroup's quota.
  int count = 1;
};

/// Of this process, found once.
const Cores& usable_cores();
/// Of a process that may run on `allowed`, read from the /sys and /proc below `root`.
Cores find_cores(const std::vector<int>& allowed, const std::string& root);
/// Keeps the calling thread on these processors, if the system lets it.
void run_on(const std::vector<int>& processors);

}  // namespace ferrule
