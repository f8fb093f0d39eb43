#include "reports/reports.h"

namespace ferrule::cli {
namespace {

Json axis_json(const Axis& axis) {
  if (axis.size != Axis::kFree) return axis.size;
  return axis.name.empty() ? Json() : Json(axis.name);
}

}  // namespace

Json port_json(const Port& port) {
  Json json = Json::object({{"name", port.name},
                            {"type", name_of(port.type.data_type())},
                            {"shape", port.shape ? json_array(*port.shape, axis_json) : Json()}});
  if (const Quantization* quantization = port.type.quantization()) {
    json["quantization"] = Json::object(
        {{"scales", quantization->scales}, {"zero_points", quantization->zero_points}, {"axis", quantization->axis}});
  }
  return json;
}

Json step_json(const StepInfo& step) {
  return Json::object({{"name", step.name},
                       {"operators", step.operators},
                       {"backend", step.backend},
                       {"output", step.output},
                       {"fallback", step.fallback},
                       {"slow_path", step.slow_path}});
}

Json timed_step_json(const StepInfo& step, const Peak& peak) {
  Json json = step_json(step);
  json["ms"] = step.seconds * 1e3;
  json["flops"] = step.flops;
  json["bytes"] = step.bytes;
  json["ms_at_peak"] = peak.seconds_for(step) * 1e3;
  json["arena_bytes"] = step.arena_bytes;
  return json;
}

Json peak_json(const Peak& peak) {
  return Json::object(
      {{"flops", peak.flops}, {"cache_bandwidth", peak.cache_bandwidth}, {"memory_bandwidth", peak.memory_bandwidth}});
}

void print_json(const BenchReport& report) {
  print_json(Json::object({{"inputs", report.inputs},
                           {"load_ms", report.load_ms},
                           {"first_ms", report.first_ms},
                           {"min_ms", report.min_ms},
                           {"median_ms", report.median_ms},
                           {"p90_ms", report.p90_ms},
                           {"runs", report.runs},
                           {"weight_bytes", report.weight_bytes},
                           {"arena_bytes", report.arena_bytes}}));
}

void print_json(const LanguageBenchReport& report) {
  print_json(Json::object({{"load_ms", report.load_ms},
                           {"prompt_tokens", report.prompt_tokens},
                           {"new_tokens", report.new_tokens},
                           {"prompt_tokens_per_second", report.prompt_rate},
                           {"decoding_tokens_per_second", report.decoding_rate}}));
}

void print_json(const ProfileReport& report) {
  const Peak& peak = report.peak;
  Json backends = Json::object();
  for (const StepGroup& group : report.steps.by_backend) backends[group.name] = group.seconds * 1e3;
  print_json(Json::object(
      {{"runs", report.runs},
       {"total_ms", report.steps.total.seconds * 1e3},
       {"backend_ms", backends},
       {"peak", peak_json(peak)},
       {"steps", json_array(report.steps.all, [&](const StepInfo& step) { return timed_step_json(step, peak); })}}));
}

void print_json(const InspectReport& report) {
  print_json(Json::object({{"inputs", json_array(report.inputs, port_json)},
                           {"outputs", json_array(report.outputs, port_json)},
                           {"signatures", report.signatures},
                           {"states", report.states},
                           {"weight_bytes", report.weight_bytes},
                           {"arena_bytes", report.arena_bytes ? Json(*report.arena_bytes) : Json()},
                           {"steps", json_array(report.steps.all, step_json)}}));
}

}  // namespace ferrule::cli
