#include "reports/quantization.h"

#include <algorithm>
#include <cmath>

#include "terminal/describe.h"
#include "terminal/json.h"
#include "terminal/table.h"

namespace ferrule::cli {
namespace {

double decibels(double error) { return -20 * std::log10(error); }

Json json_of(const QuantizeReport& report, double budget) {
  const auto output_json = [](const OutputAgreement& output) {
    return Json::object({{"name", output.name},
                         {"error", output.error},
                         {"snr_db", decibels(output.error)},
                         {"same_best", output.same_best ? Json(*output.same_best) : Json()}});
  };
  const auto layer_json = [](const QuantizedLayer& layer) {
    return Json::object({{"name", layer.name}, {"bits", layer.bits}, {"reason", layer.reason}});
  };
  return Json::object({{"calibration_samples", report.calibration_samples},
                       {"held_out_samples", report.held_out_samples},
                       {"float_bytes", report.float_bytes},
                       {"bytes", report.bytes},
                       {"float_ms", report.float_seconds * 1e3},
                       {"ms", report.seconds * 1e3},
                       {"error", report.error},
                       {"max_error", budget},
                       {"is_drift", report.is_drift},
                       {"outputs", json_array(report.outputs, output_json)},
                       {"layers", json_array(report.layers, layer_json)}});
}

}  // namespace

void print_quantization(const QuantizeReport& report, double budget, bool as_json) {
  if (as_json) return print_json(json_of(report, budget));
  print_field("samples",
              fmt::format("{} to calibrate, {} held out", report.calibration_samples, report.held_out_samples));
  print_field("size", fmt::format("{}, from {}", describe_bytes(report.bytes), describe_bytes(report.float_bytes)));
  print_field("speed", fmt::format("{:.3g} ms, from {:.3g}: {:.2f} times as fast", report.seconds * 1e3,
                                   report.float_seconds * 1e3, report.float_seconds / report.seconds));
  print_field(report.is_drift ? "drift" : "error", fmt::format("{:.3g}, for a budget of {}", report.error, budget));
  for (const OutputAgreement& output : report.outputs) {
    const std::string best =
        output.same_best ? fmt::format(", the same best class in {:.1f}%", 100 * *output.same_best) : "";
    print_field("output",
                fmt::format("{}: signal to noise {:.1f} dB{}", printable(output.name), decibels(output.error), best));
  }

  std::vector<std::string> counts;
  for (const int bits : {4, 8, 0}) {
    const auto count = std::ranges::count(report.layers, bits, &QuantizedLayer::bits);
    if (count > 0) counts.push_back(fmt::format("{} in {}", count, bits == 0 ? "float" : fmt::format("{} bits", bits)));
  }
  print_field("layers", comma_separated(counts));
  std::vector<Row> rows{{"kept in", "layer", "why"}};
  for (const QuantizedLayer& layer : report.layers) {
    if (!layer.reason.empty())
      rows.push_back({layer.bits == 0 ? "float" : "8 bits", printable(layer.name), layer.reason});
  }
  if (rows.size() > 1) print_table(rows, 0);
}

}  // namespace ferrule::cli
