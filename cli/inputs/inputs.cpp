#include "inputs/inputs.h"

namespace ferrule::cli {

Tensor read_input(const std::string& path, const Port& port, const ImageOptions& options) {
  return Sample({port}, {path}, options, {}).inputs(0).front();
}

std::vector<Inputs> read_inputs(const Model& model, const Options& options, Missing missing) {
  std::vector<Inputs> runs;
  for (const RunArguments& arguments : options.runs) {
    const std::vector<Port> ports = with_shapes(model.inputs(options.signature), arguments.shapes);
    const PerPort values = bind_to_ports(ports, arguments.files);
    if (missing == Missing::Refuse) require_all(ports, values, model.outputs(options.signature));
    const Sample sample(ports, values, options.image, options.stream);
    for (size_t k = 0; k < sample.run_count(); ++k) runs.push_back(sample.inputs(k));
  }
  return runs;
}

}  // namespace ferrule::cli
