#include "reports/partition.h"

#include <algorithm>

#include "options.h"
#include "terminal/table.h"

namespace ferrule::cli {
namespace {

struct Stretch {
  const StepInfo* first;
  const StepInfo* last;
  size_t count = 0;
};

/// The runtime's steps belong to no back end, but a device's tensors have to come to the host for them.
std::vector<Stretch> stretches_of(const std::vector<StepInfo>& steps) {
  std::vector<Stretch> stretches;
  std::string_view current;
  for (const StepInfo& step : steps) {
    if (step.backend == "runtime") {
      if (is_plugin(current)) current = {};
      continue;
    }
    if (step.backend != current) stretches.push_back({&step});
    current = step.backend;
    stretches.back().last = &step;
    ++stretches.back().count;
  }
  return stretches;
}

}  // namespace

void print_partition(const std::vector<StepInfo>& steps) {
  std::vector<Row> fallbacks{{"node", "operators", "falls back to", "because"}};
  for (const StepInfo& step : steps) {
    if (!step.fallback.empty()) fallbacks.push_back({step.name, step.operators, step.backend, step.fallback});
  }
  if (fallbacks.size() == 1 && std::ranges::none_of(steps, is_plugin, &StepInfo::backend)) return;

  std::vector<Row> rows{{"subgraph", "steps", "back end", "first node", "last node"}};
  for (const auto& [first, last, count] : stretches_of(steps)) {
    rows.push_back({std::to_string(rows.size()), std::to_string(count), first->backend, first->name, last->name});
  }
  print_table(rows, 2);
  if (fallbacks.size() > 1) print_table(fallbacks, 0);
}

}  // namespace ferrule::cli
