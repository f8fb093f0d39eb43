#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ferrule/peak.h"
#include "terminal/json.h"

namespace ferrule::cli {

struct LanguageBenchReport {
  double load_ms;
  int64_t prompt_tokens;
  int64_t new_tokens;
  /// In tokens a second.
  double prompt_rate;
  double decoding_rate;
};

struct BenchReport {
  /// The type and shape of each input of the first run.
  std::vector<std::string> inputs;
  double load_ms;
  /// Includes making the session and planning.
  double first_ms;
  double min_ms;
  double median_ms;
  double p90_ms;
  size_t runs;
  size_t weight_bytes;
  size_t arena_bytes;
};

/// The sum over the steps that have something in common.
struct StepGroup {
  std::string name;
  size_t count = 0;
  double flops = 0;
  double seconds = 0;
};

struct Steps {
  explicit Steps(std::vector<StepInfo> steps);

  std::vector<StepInfo> all;
  /// The groups are sorted by time, and then by count.
  std::vector<StepGroup> by_operators;
  std::vector<StepGroup> by_backend;
  StepGroup total;
};

struct ProfileReport {
  Steps steps;
  size_t runs;
  Peak peak;
};

struct InspectReport {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::string> signatures;
  std::vector<std::string> states;
  Steps steps;
  size_t weight_bytes;
  /// None while an input's size is free.
  std::optional<size_t> arena_bytes;
};

void print_text(const BenchReport& report);
void print_text(const LanguageBenchReport& report);
void print_text(const ProfileReport& report);
void print_text(const InspectReport& report);

Json port_json(const Port& port);
Json step_json(const StepInfo& step);
Json timed_step_json(const StepInfo& step, const Peak& peak);
Json peak_json(const Peak& peak);

void print_json(const BenchReport& report);
void print_json(const LanguageBenchReport& report);
void print_json(const ProfileReport& report);
void print_json(const InspectReport& report);

}  // namespace ferrule::cli
