#include "inputs/inputs.h"
#include "inputs/model.h"

namespace ferrule::cli {

Tensor read_input(const std::string& path, const Port& port, const ImageOptions& image, const StreamOptions& stream) {
  Sample sample({port}, {path}, image, stream);
  sample.advance();
  return sample.inputs().front();
}

std::vector<Inputs> read_inputs(const Model& model, const Options& options, Missing missing) {
  std::vector<Inputs> runs;
  for (const RunArguments& arguments : options.runs) {
    const std::vector<Port> ports = with_shapes(model.inputs(options.signature), arguments.shapes);
    const PerPort values = with_archives_shared(ports, bind_to_ports(ports, arguments.files));
    if (missing == Missing::Refuse) require_all(ports, values, model.outputs(options.signature));
    if (missing == Missing::MakeUpForTiming) require_sizes(ports, values);
    Sample sample(ports, values, options.image, stream_options_for(model, options.stream));
    while (sample.advance()) runs.push_back(sample.inputs());
  }
  return runs;
}

}  // namespace ferrule::cli
