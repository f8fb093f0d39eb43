// The only file that sees nlohmann/json.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "reports.h"

namespace ferrule::cli {
namespace {

using Json = nlohmann::ordered_json;

/// A name from a model need not be valid UTF-8.
void print(const Json& json) { fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace)); }

template <class Item, class Convert>
Json array_of(const std::vector<Item>& items, Convert convert) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

Json axis_json(const Axis& axis) {
  if (axis.size != Axis::kFree) return axis.size;
  return axis.name.empty() ? Json() : Json(axis.name);
}

Json port_json(const Port& port) {
  Json json{{"name", port.name},
            {"type", name_of(port.type.data_type())},
            {"shape", port.shape ? array_of(*port.shape, axis_json) : Json()}};
  if (const Quantization* quantization = port.type.quantization()) {
    json["quantization"] = {
        {"scales", quantization->scales}, {"zero_points", quantization->zero_points}, {"axis", quantization->axis}};
  }
  return json;
}

Json step_json(const StepInfo& step) {
  return {{"name", step.name}, {"operators", step.operators}, {"backend", step.backend}, {"output", step.output}};
}

Json timed_step_json(const StepInfo& step) {
  Json json = step_json(step);
  json["ms"] = step.seconds * 1e3;
  json["flops"] = step.flops;
  return json;
}

}  // namespace

void print_json(const BenchReport& report) {
  print({{"inputs", report.inputs},
         {"load_ms", report.load_ms},
         {"first_ms", report.first_ms},
         {"min_ms", report.min_ms},
         {"median_ms", report.median_ms},
         {"p90_ms", report.p90_ms},
         {"runs", report.runs},
         {"weight_bytes", report.weight_bytes},
         {"arena_bytes", report.arena_bytes}});
}

void print_json(const ProfileReport& report) {
  Json backends = Json::object();
  for (const StepGroup& group : report.steps.by_backend) backends[group.name] = group.seconds * 1e3;
  print({{"runs", report.runs},
         {"total_ms", report.steps.total.seconds * 1e3},
         {"backend_ms", backends},
         {"steps", array_of(report.steps.all, timed_step_json)}});
}

void print_json(const InspectReport& report) {
  print({{"inputs", array_of(report.inputs, port_json)},
         {"outputs", array_of(report.outputs, port_json)},
         {"signatures", report.signatures},
         {"states", report.states},
         {"weight_bytes", report.weight_bytes},
         {"arena_bytes", report.arena_bytes ? Json(*report.arena_bytes) : Json()},
         {"steps", array_of(report.steps.all, step_json)}});
}

}  // namespace ferrule::cli
