#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace ferrule::cli {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// The time that `share` of the `times` are below. Reorders them.
inline double quantile(std::vector<double>& times, double share) {
  const auto at = times.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(times.size()));
  std::nth_element(times.begin(), at, times.end());
  return *at;
}

}  // namespace ferrule::cli
