#pragma once

#include <optional>

#include "basics.h"

namespace ferrule::opencl {

/// What docs/opencl.md lists.
struct Settings {
  /// Fails on a name or a value that it does not know.
  explicit Settings(const std::map<std::string, std::string>& given);

  std::optional<size_t> device;
  /// Empty for none.
  std::string cache;
  /// About what a processor does while a GPU is woken and waited for.
  int64_t min_work = 5'000'000;
  std::optional<int64_t> occupancy;
  bool arena = true;
};

}  // namespace ferrule::opencl
