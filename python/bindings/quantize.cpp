#include "quantize.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "ferrule/quantize.h"
#include "gil.h"
#include "options.h"

namespace ferrule::python {
namespace {

using namespace nb::literals;

/// `failure` is empty if the file was written.
nb::tuple record_of(const QuantizeReport& report, const std::string& failure) {
  nb::list outputs;
  nb::list layers;
  for (const OutputAgreement& output : report.outputs)
    outputs.append(nb::make_tuple(output.name, output.error, output.same_best));
  for (const QuantizedLayer& layer : report.layers) layers.append(nb::make_tuple(layer.name, layer.bits, layer.reason));
  return nb::make_tuple(failure, outputs, layers, report.calibration_samples, report.held_out_samples,
                        report.float_bytes, report.bytes, report.float_seconds, report.seconds, report.error,
                        report.is_drift);
}

/// `next` gives a list with an array for each of the sample's ports, and None at the end.
nb::tuple quantize_model(const Model& model, nb::handle next, const nb::bytes& path, const nb::dict& given,
                         nb::handle progress, int threads) {
  QuantizeOptions options{.progress = progress_through(progress)};
  read(given, "weight_bits", options.weight_bits);
  read(given, "max_error", options.max_error);
  read(given, "held_out", options.held_out);
  read(given, "allow_slower", options.allow_slower);
  const std::vector<Port> ports = sample_ports(model);
  const NextSample samples = [&]() -> std::optional<std::vector<Tensor>> {
    const nb::gil_scoped_acquire gil;
    const nb::object arrays = next();
    if (arrays.is_none()) return std::nullopt;
    std::vector<Tensor> tensors;
    for (const Port& port : ports) {
      nb::object array = arrays[tensors.size()];
      tensors.push_back(to_tensor(array, port.type.data_type(), port.name).clone());
    }
    return tensors;
  };
  const std::string name(path.c_str(), path.size());
  try {
    const QuantizeReport report = [&] {
      const GilReleased released;
      return quantize(model, samples, name, options, {threads, SignalWatch()});
    }();
    return record_of(report, "");
  } catch (const QuantizeFailure& failure) {
    return record_of(failure.report(), failure.what());
  }
}

}  // namespace

void define_quantize(nb::module_& module) {
  module.def("sample_names", [](const Model& model) {
    std::vector<std::string> names;
    for (const Port& port : sample_ports(model)) names.push_back(port.name);
    return names;
  });
  module.def("quantize", quantize_model, "model"_a, "next"_a, "path"_a, "options"_a, "progress"_a.none(), "threads"_a);
}

}  // namespace ferrule::python
