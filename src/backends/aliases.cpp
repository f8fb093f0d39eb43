#include "backends/aliases.h"

#include <algorithm>
#include <utility>

#include "ferrule/devices.h"

namespace ferrule {

std::string own_backend_name(const std::string& name) {
  if (name == "CpuRef") return "reference";
  if (name == "CpuAcc") return "cpu";
  return name == "GpuAcc" || name == "GpuFsa" ? "opencl" : name;
}

LoadOptions without_aliases(LoadOptions options) {
  for (const std::string& name : std::exchange(options.backends, {})) {
    if (std::ranges::count(options.backends, own_backend_name(name)) == 0)
      options.backends.push_back(own_backend_name(name));
  }
  for (auto& [name, own] : std::exchange(options.backend_options, {})) {
    options.backend_options[own_backend_name(name)] = std::move(own);
  }
  return options;
}

}  // namespace ferrule
