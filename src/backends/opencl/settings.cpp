#include "settings.h"

#include <algorithm>
#include <charconv>

#include "base/system/shared_library.h"

namespace ferrule::opencl {
namespace {

constexpr std::array<std::string_view, 7> kFamilyNames{"adreno", "mali", "nvidia", "amd", "intel", "other", "cpu"};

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

template <class Choice>
Choice one_of(std::span<const std::string_view> choices, const std::string& name, const std::string& value) {
  const auto found = std::ranges::find(choices, value);
  if (found != choices.end()) return static_cast<Choice>(found - choices.begin());
  std::string all;
  for (const std::string_view choice : choices) all += text(all.empty() ? "" : ", ", choice);
  fail("the setting ", name, " takes one of ", all, ", not '", value, "'");
}

}  // namespace

Settings::Settings(const std::map<std::string, std::string>& given) : cache(default_cache()) {
  for (const auto& [name, value] : given) {
    if (name == "device") {
      device = whole_number(name, value);
    } else if (name == "cache") {
      cache = value;
    } else if (name == "cache_mib") {
      cache_mib = whole_number(name, value);
    } else if (name == "min_work") {
      min_work = whole_number(name, value);
    } else if (name == "family") {
      family = one_of<Family>(kFamilyNames, name, value);
    } else if (name == "occupancy") {
      occupancy = whole_number(name, value);
    } else if (name == "variant") {
      variant = one_of<Variant>(kVariantNames, name, value);
    } else if (name == "dot") {
      dot = whole_number(name, value) != 0;
    } else if (name == "halves") {
      halves = whole_number(name, value) != 0;
    } else if (name == "command_buffers") {
      command_buffers = whole_number(name, value) != 0;
    } else if (name == "arena") {
      arena = whole_number(name, value) != 0;
    } else {
      fail("there is no setting '", name,
           "'; the settings are device, cache, cache_mib, min_work, family, occupancy, variant, dot, halves, "
           "command_buffers and arena");
    }
  }
}

}  // namespace ferrule::opencl
