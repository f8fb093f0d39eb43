#include "settings.h"

#include <charconv>

#include "base/system/shared_library.h"

namespace ferrule::opencl {
namespace {

std::string default_cache() {
  // Programs are loaded from there, so a privileged process must not heed its environment.
  for (const auto& [variable, below] : {std::pair{"FERRULE_CACHE", ""}, std::pair{"XDG_CACHE_HOME", "/ferrule"},
                                        std::pair{"LOCALAPPDATA", "/ferrule"}, std::pair{"HOME", "/.cache/ferrule"}}) {
    if (const std::string folder = trusted_variable(variable); !folder.empty()) return text(folder, below);
  }
  return {};
}

int64_t whole_number(const std::string& name, const std::string& value) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error != std::errc() || end != value.data() + value.size() || number < 0) {
    fail("the setting ", name, " takes a whole number, not '", value, "'");
  }
  return number;
}

}  // namespace

Settings::Settings(const std::map<std::string, std::string>& given) : cache(default_cache()) {
  for (const auto& [name, value] : given) {
    if (name == "device") {
      device = whole_number(name, value);
    } else if (name == "cache") {
      cache = value;
    } else if (name == "min_work") {
      min_work = whole_number(name, value);
    } else if (name == "occupancy") {
      occupancy = whole_number(name, value);
    } else if (name == "arena") {
      arena = whole_number(name, value) != 0;
    } else {
      fail("there is no setting '", name, "'; the settings are device, cache, min_work, occupancy and arena");
    }
  }
}

}  // namespace ferrule::opencl
