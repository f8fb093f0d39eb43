#include "settings.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdio>
#include <ranges>

#include "ferrule/builder.h"

namespace ferrule::delegate {
namespace {

constexpr std::string_view kSeverities[] = {"trace", "debug", "info", "warning", "error", "fatal"};

/// Arm NN's keys that have nothing to change, with what to say to whoever turns one on.
struct IdleKeys {
  std::vector<std::string_view> keys;
  /// Empty where ferrule always does as the key asks.
  std::string_view advice;
};

const IdleKeys* find_idle(std::string_view key) {
  static const IdleKeys all[] = {
      {{"memory-import", "infer-output-shape", "allow-expanded-dims"}, ""},
      {{"save-cached-network", "cached-network-filepath", "gpu-tuning-level", "gpu-tuning-file",
        "gpu-mlgo-tuning-file"},
       "GPU kernels are cached by themselves, and `ferrule tune` tunes them"},
      {{"enable-internal-profiling", "internal-profiling-detail", "gpu-enable-profiling",
        "gpu-kernel-profiling-enabled", "enable-external-profiling", "timeline-profiling", "outgoing-capture-file",
        "incoming-capture-file", "file-only-external-profiling", "counter-capture-period", "profiling-file-format"},
       "use `ferrule profile`"},
      {{"debug-data"}, "use `ferrule compare`, or `ferrule run --output`"},
      {{"serialize-to-dot"}, "use `ferrule inspect --dot`"},
  };
  const auto* found =
      std::ranges::find_if(all, [&](const IdleKeys& idle) { return std::ranges::count(idle.keys, key) > 0; });
  return found == std::end(all) ? nullptr : found;
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

bool parse_flag(const std::string& value) {
  const std::string word = lower_case(value);
  if (word == "1" || word == "true") return true;
  if (word == "0" || word == "false") return false;
  throw Error("it must be true, false, 1 or 0");
}

int parse_count(const std::string& value) {
  int count = -1;
  const char* end = value.data() + value.size();
  if (std::from_chars(value.data(), end, count).ptr != end || count < 0) throw Error("it must be 0 or more");
  return count;
}

Severity parse_severity(const std::string& value) {
  const auto* found = std::ranges::find(kSeverities, lower_case(value));
  if (found == std::end(kSeverities)) throw Error("it must be trace, debug, info, warning, error or fatal");
  return static_cast<Severity>(found - std::begin(kSeverities));
}

std::vector<std::string> parse_backends(std::string value) {
  std::erase(value, ' ');
  std::vector<std::string> names;
  for (const auto name : std::views::split(value, ',')) names.emplace_back(name.begin(), name.end());
  return names;
}

/// As in Arm NN, a back end that this machine lacks is left out, provided that another remains.
void drop_missing_backends(Settings& settings) {
  Builder builder;
  builder.output("y", builder.input("x", DataType::Float32, {}));
  LoadOptions trial = settings.load;
  std::string problem = "the list of back ends is empty";
  std::erase_if(settings.load.backends, [&](const std::string& name) {
    try {
      trial.backends = {name};
      builder.build(trial);
      return false;
    } catch (const Error& error) {
      problem = error.what();
      settings.log(Severity::Warning, "leaving out " + name + ": " + problem);
      return true;
    }
  });
  if (settings.load.backends.empty()) throw Error(problem);
}

/// Returns a warning, if the option calls for one.
std::string apply(Settings& settings, const std::string& key, const std::string& value) {
  if (key == "backends") {
    settings.load.backends = parse_backends(value);
  } else if (key == "dynamic-backends-path") {
    if (!value.empty()) settings.load.plugin_folders.push_back(value);
  } else if (key == "number-of-threads") {
    settings.load.threads = parse_count(value);
  } else if (key == "reduce-fp32-to-fp16" || key == "reduce-fp32-to-bf16" || key == "enable-fast-math") {
    if (parse_flag(value)) settings.load.precision = Precision::Fast;
  } else if (key == "disable-tflite-runtime-fallback") {
    settings.allows_fallback = !parse_flag(value);
  } else if (key == "logging-severity") {
    settings.severity = parse_severity(value);
  } else if (const IdleKeys* idle = find_idle(key)) {
    const bool is_off = value.empty() || value == "0" || lower_case(value) == "false";
    if (!is_off && !idle->advice.empty()) return "the option " + key + " has no effect: " + std::string(idle->advice);
  } else {
    throw Error("there is no such option");
  }
  return "";
}

}  // namespace

void Settings::log(Severity level, std::string_view message) const {
  if (level < severity) return;
  std::fprintf(stderr, "ferrule delegate: %s: %.*s\n", kSeverities[static_cast<size_t>(level)].data(),
               static_cast<int>(message.size()), message.data());
}

Settings parse_settings(std::span<const char* const> keys, std::span<const char* const> values) {
  Settings settings;
  std::vector<std::string> warnings;
  for (size_t k = 0; k < keys.size(); ++k) {
    try {
      warnings.push_back(apply(settings, keys[k], values[k]));
    } catch (const Error& error) {
      throw Error(std::string(keys[k]) + "=" + values[k] + ": " + error.what());
    }
  }
  std::erase(warnings, "");
  for (const std::string& warning : warnings) settings.log(Severity::Warning, warning);
  drop_missing_backends(settings);
  return settings;
}

}  // namespace ferrule::delegate
