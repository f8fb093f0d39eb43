#include "reports/reports.h"

#include <algorithm>

namespace ferrule::cli {
namespace {

void add(StepGroup& group, const StepInfo& step) {
  ++group.count;
  group.flops += step.flops;
  group.seconds += step.seconds;
}

std::vector<StepGroup> grouped(const std::vector<StepInfo>& steps, std::string (*name_of_group)(const StepInfo&)) {
  std::vector<StepGroup> groups;
  for (const StepInfo& step : steps) {
    const std::string name = name_of_group(step);
    const auto group = std::ranges::find(groups, name, &StepGroup::name);
    add(group == groups.end() ? groups.emplace_back(StepGroup{name}) : *group, step);
  }
  std::ranges::stable_sort(groups, std::greater{}, [](const StepGroup& g) { return std::pair(g.seconds, g.count); });
  return groups;
}

}  // namespace

Steps::Steps(std::vector<StepInfo> steps)
    : all(std::move(steps)),
      by_operators(grouped(all, [](const StepInfo& step) { return step.operators + " (" + step.backend + ")"; })),
      by_backend(grouped(all, [](const StepInfo& step) { return step.backend; })),
      total{"total"} {
  for (const StepInfo& step : all) add(total, step);
}

}  // namespace ferrule::cli
