#include "reports/trace.h"

#include <algorithm>
#include <cmath>

namespace ferrule::cli {
namespace {

Json event(const char* phase, const std::string& name, size_t track, const Json& arguments) {
  return Json::object({{"ph", phase}, {"name", name}, {"pid", 1}, {"tid", track + 1}, {"args", arguments}});
}

}  // namespace

Json trace_of(const ProfileReport& report, const std::string& model) {
  const std::vector<StepGroup>& backends = report.steps.by_backend;
  Json events = Json::array();
  events.push_back(event("M", "process_name", 0, Json::object({{"name", model}})));
  for (size_t k = 0; k < backends.size(); ++k) {
    events.push_back(event("M", "thread_name", k, Json::object({{"name", backends[k].name}})));
  }
  // In whole nanoseconds, as the viewer counts: a step that overlapped the next by a rounding would be dropped.
  double now = 0;
  for (const StepInfo& step : report.steps.all) {
    const double length = std::round(step.seconds * 1e9);
    const size_t track = std::ranges::find(backends, step.backend, &StepGroup::name) - backends.begin();
    const Json slice = timed_step_json(step, report.peak);
    events.emplace_back(event("X", step.operators, track, slice)).update({{"ts", now / 1e3}, {"dur", length / 1e3}});
    events.emplace_back(event("C", "arena", 0, Json::object({{"bytes", step.arena_bytes}})))["ts"] = now / 1e3;
    now += length;
  }
  return Json::object({{"displayTimeUnit", "ns"}, {"traceEvents", events}});
}

}  // namespace ferrule::cli
