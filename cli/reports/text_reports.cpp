#include <algorithm>

#include "options.h"
#include "reports/partition.h"
#include "reports/reports.h"
#include "terminal/describe.h"
#include "terminal/table.h"

namespace ferrule::cli {
namespace {

/// A row that starts with the time, its share of `total` and the speed.
Row timed_row(double seconds, double flops, const StepGroup& total, const Row& rest) {
  Row row{fmt::format("{:.4f}", seconds * 1e3), fmt::format("{:.1f}", seconds > 0 ? 100 * seconds / total.seconds : 0),
          flops > 0 && seconds > 0 ? fmt::format("{:.1f}", flops / seconds / 1e9) : "-"};
  row.insert(row.end(), rest.begin(), rest.end());
  return row;
}

void print_timed_groups(const char* heading, const std::vector<StepGroup>& groups, const StepGroup& total) {
  std::vector<Row> rows{{"ms", "%", "GFLOP/s", "steps", heading}};
  for (const StepGroup& group : groups) {
    rows.push_back(timed_row(group.seconds, group.flops, total, {std::to_string(group.count), group.name}));
  }
  print_table(rows, 4);
}

void print_slowest(const Steps& steps) {
  constexpr size_t kCount = 5;
  if (steps.all.size() <= kCount) return;
  std::vector<StepInfo> sorted = steps.all;
  std::ranges::stable_sort(sorted, std::greater{}, &StepInfo::seconds);
  std::vector<Row> rows{{"ms", "%", "GFLOP/s", "operators", "output", "slowest nodes"}};
  for (const StepInfo& step : std::span(sorted).first(kCount)) {
    rows.push_back(timed_row(step.seconds, step.flops, steps.total, {step.operators, step.output, step.name}));
  }
  print_table(rows, 3);
}

void print_slow_paths(const Steps& steps) {
  std::vector<Row> rows{{"ms", "%", "GFLOP/s", "operators", "node", "takes a slow path because"}};
  for (const StepInfo& step : steps.all) {
    const std::string& reason = step.backend == "reference" ? step.fallback : step.slow_path;
    if (!reason.empty())
      rows.push_back(timed_row(step.seconds, step.flops, steps.total, {step.operators, step.name, reason}));
  }
  if (rows.size() > 1) print_table(rows, 3);
}

}  // namespace

void print_text(const BenchReport& report) {
  print_field("inputs", comma_separated(report.inputs));
  print_field("load", fmt::format("{:.3f} ms", report.load_ms));
  print_field("first run", fmt::format("{:.3f} ms", report.first_ms));
  print_field("median", fmt::format("{:.4f} ms (fastest {:.4f}, 90th percentile {:.4f}, {} runs)", report.median_ms,
                                    report.min_ms, report.p90_ms, report.runs));
  print_field("weights", describe_bytes(report.weight_bytes));
  print_field("arena", describe_bytes(report.arena_bytes));
}

void print_text(const LanguageBenchReport& report) {
  print_field("load", fmt::format("{:.3f} ms", report.load_ms));
  print_field("prompt", fmt::format("{:.1f} tokens a second, through {}", report.prompt_rate, report.prompt_tokens));
  print_field("decoding",
              fmt::format("{:.1f} tokens a second, for the next {}", report.decoding_rate, report.new_tokens));
}

void print_text(const ProfileReport& report) {
  const Steps& steps = report.steps;
  const Peak& peak = report.peak;
  fmt::print("The machine's peak is {:.0f} GFLOP/s, {:.0f} GB/s from the cache and {:.0f} GB/s from memory.\n",
             peak.flops / 1e9, peak.cache_bandwidth / 1e9, peak.memory_bandwidth / 1e9);
  fmt::print("Each step's median over {} runs:\n", report.runs);
  std::vector<Row> rows{{"ms", "%", "GFLOP/s", "GB/s", "% of peak", "back end", "operators", "output", "node"}};
  for (const StepInfo& step : steps.all) {
    const auto rate = [&](double amount) {
      return step.seconds > 0 ? fmt::format("{:.0f}", amount / step.seconds) : "-";
    };
    // The peak is the processor's, so it says nothing of another device.
    const std::string share = is_plugin(step.backend) ? "-" : rate(100 * peak.seconds_for(step));
    rows.push_back(timed_row(
        step.seconds, step.flops, steps.total,
        {step.bytes > 0 ? rate(step.bytes / 1e9) : "-", share, step.backend, step.operators, step.output, step.name}));
  }
  print_table(rows, 5);
  print_timed_groups("operators", steps.by_operators, steps.total);
  std::vector<StepGroup> backends = steps.by_backend;
  backends.push_back(steps.total);
  print_timed_groups("back end", backends, steps.total);
  print_slowest(steps);
  print_slow_paths(steps);
}

void print_text(const InspectReport& report) {
  for (const Port& port : report.inputs) print_field("input", port.name + ": " + describe(port));
  for (const Port& port : report.outputs) print_field("output", port.name + ": " + describe(port));
  for (const std::string& name : report.signatures) print_field("signature", name);
  for (const std::string& name : report.states) print_field("state", name);
  print_field("weights", describe_bytes(report.weight_bytes));
  print_field("arena",
              report.arena_bytes ? describe_bytes(*report.arena_bytes) : "depends on the inputs: give --shape");
  if (report.steps.all.empty()) return;

  std::vector<Row> steps{{"back end", "operators", "output", "node"}};
  for (const StepInfo& step : report.steps.all) steps.push_back({step.backend, step.operators, step.output, step.name});
  print_table(steps, 0);
  std::vector<Row> counts{{"steps", "operators"}};
  for (const StepGroup& group : report.steps.by_operators) counts.push_back({std::to_string(group.count), group.name});
  print_table(counts, 1);
  print_partition(report.steps.all);
}

}  // namespace ferrule::cli
