#include <algorithm>

#include "commands/commands.h"
#include "comparison/comparison.h"
#include "terminal/describe.h"
#include "terminal/json.h"
#include "terminal/style.h"
#include "terminal/table.h"

namespace ferrule::cli {
namespace {

struct CompareOptions : Options {
  std::string twin;
  std::vector<std::string> baseline;
  double tolerance = -1;
};

void declare(CLI::App& command, CompareOptions& options) {
  add_model_flags(command, options);
  command.add_option("twin", options.twin, "Test this model, such as a quantised one, against the first")
      ->type_name("FILE");
  as_list(command.add_option("--baseline", options.baseline,
                             "The back ends to trust (default: reference; with a twin, --backends)"));
  command.add_option("--tolerance", options.tolerance, "The error that is allowed (default: by the model's types)")
      ->check(between(0, 1e9));
  add_input_flags(command, options);
  add_json_flag(command, options.json);
}

std::string describe_side(const Options& side) {
  return fmt::format("{} on {}{}", side.model, comma_separated(side.load.backends),
                     side.load.precision == Precision::Fast ? ", at fast precision" : "");
}

std::string figure(double error) { return fmt::format("{:.2g}", error); }

void print_layers(const Comparison& comparison, const std::vector<Layer>& layers, const char* heading) {
  std::vector<Row> rows{{"error", "rms", "largest", "", "back end", "operators", "type", heading}};
  for (const Layer& layer : layers) {
    const Difference& difference = layer.difference;
    rows.push_back({figure(difference.error()), figure(difference.rms_error()), figure(difference.largest()),
                    comparison.departs(layer) ? "!" : "", layer.backend, layer.operators,
                    describe(Port{"", layer.tensor.type.data_type(), layer.tensor.shape}), layer.tensor.name});
  }
  if (&layers == &comparison.outputs) {
    for (Row& row : rows) row.erase(row.begin() + 4, row.begin() + 6);
  }
  if (!layers.empty()) print_table(rows, 3);
}

double inherited_error(const Comparison& comparison, const Layer& layer) {
  double error = 0;
  for (const size_t source : layer.sources) error = std::max(error, comparison.layers[source].difference.error());
  return error;
}

Json layer_json(const Comparison& comparison, const Layer& layer) {
  Json json = Json::object({{"tensor", layer.tensor.name},
                            {"baseline_tensor", layer.baseline_tensor},
                            {"departs", comparison.departs(layer)},
                            {"error", layer.difference.error()},
                            {"rms_error", layer.difference.rms_error()},
                            {"largest_difference", layer.difference.largest()}});
  if (!layer.operators.empty())
    json.update({{"node", layer.node}, {"operators", layer.operators}, {"backend", layer.backend}});
  return json;
}

void print_comparison_json(const Comparison& comparison) {
  const auto json_of = [&](const Layer& layer) { return layer_json(comparison, layer); };
  Json first;
  if (comparison.culprit) {
    const Layer& layer = comparison.layers[*comparison.culprit];
    first = json_of(layer);
    first.update(
        {{"input_error", inherited_error(comparison, layer)}, {"only_when_fused", comparison.only_when_fused}});
  }
  print_json(Json::object({{"tolerance", comparison.tolerance},
                           {"first_departure", first},
                           {"outputs", json_array(comparison.outputs, json_of)},
                           {"layers", json_array(comparison.layers, json_of)}}));
}

void fail_if_departs(const Comparison& comparison) {
  if (comparison.culprit) {
    const Layer& layer = comparison.layers[*comparison.culprit];
    fail("node '{}' ({}{}) is the first to depart{}: its error is {}, that of its inputs {}, and the tolerance {}",
         layer.node, layer.operators, layer.backend.empty() ? "" : ", on " + layer.backend,
         comparison.only_when_fused ? ", and only when it is fused" : "", figure(layer.difference.error()),
         figure(inherited_error(comparison, layer)), comparison.tolerance);
  }
  for (const Layer& output : comparison.outputs) {
    if (!comparison.departs(output)) continue;
    fail("output '{}' departs: its error is {}, and the tolerance {}", output.tensor.name,
         figure(output.difference.error()), comparison.tolerance);
  }
}

void execute(const CompareOptions& options) {
  Options subject = options;
  Options baseline = options;
  if (!options.twin.empty()) subject.model = options.twin;
  if (options.twin.empty()) baseline.load.backends = {"reference"};
  if (!options.baseline.empty()) baseline.load.backends = options.baseline;
  baseline.load.precision = Precision::Exact;

  const Comparison comparison = compare(subject, baseline, options.tolerance);
  if (options.json) {
    print_comparison_json(comparison);
    return fail_if_departs(comparison);
  }
  print_field("testing", describe_side(subject));
  print_field("against", describe_side(baseline));
  print_layers(comparison, comparison.layers, "tensor");
  print_layers(comparison, comparison.outputs, "output");
  fmt::print("\n");
  if (comparison.layers.empty()) fmt::print("No inner tensors could be paired.\n");
  fail_if_departs(comparison);
  fmt::print("{} {} layer(s) and {} output(s) are within {}.\n", styled("They agree:", Style::Green),
             comparison.layers.size(), comparison.outputs.size(), comparison.tolerance);
}

}  // namespace

void add_compare_command(CLI::App& app) {
  define(add_command(app, "compare", "Find the first layer at which two back ends, precisions or models depart",
                     {"ferrule compare model.onnx --backends opencl,cpu -i input.npy",
                      "ferrule compare model.onnx --precision fast --baseline cpu,reference",
                      "ferrule compare float.tflite int8.tflite -i photo.jpg"}),
         declare, execute);
}

}  // namespace ferrule::cli
