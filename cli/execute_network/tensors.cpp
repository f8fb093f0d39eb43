#include "execute_network/tensors.h"

#include <algorithm>

#include "conversion.h"
#include "files/files.h"
#include "files/npy.h"
#include "files/text.h"
#include "files/text_tensor.h"
#include "inputs/inputs.h"
#include "inputs/ports.h"
#include "port_shapes.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

std::vector<std::string> names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names(ports.size());
  std::ranges::transform(ports, names.begin(), &Port::name);
  return names;
}

OrderedPorts in_order(const std::vector<Port>& ports, const std::vector<std::string>& names, std::string_view role) {
  OrderedPorts ordered;
  for (const std::string& given : names) {
    const std::string_view name = trimmed(given);
    const auto port =
        std::ranges::find_if(ports, [&](const Port& other) { return other.name == given || other.name == name; });
    if (port == ports.end()) fail("the model has no {} '{}'; it has {}", role, name, comma_separated(names_of(ports)));
    if (std::ranges::count(ordered.ports, port->name, &Port::name) > 0) fail("{} '{}' is named twice", role, name);
    ordered.ports.push_back(*port);
    ordered.positions.push_back(port - ports.begin());
  }
  return ordered;
}

}  // namespace

OrderedPorts ordered_inputs(const Model& model, const ExecuteNetworkOptions& options) {
  const std::vector<Port>& ports = model.inputs();
  OrderedPorts inputs = in_order(ports, options.input_names.empty() ? names_of(ports) : options.input_names, "input");
  if (inputs.ports.size() != ports.size()) fail("-i must name every input: {}", comma_separated(names_of(ports)));
  inputs.ports = with_shapes(inputs.ports, options.input_shapes);
  return inputs;
}

OrderedPorts ordered_outputs(const Model& model, const ExecuteNetworkOptions& options) {
  std::vector<std::string> names = names_of(model.outputs());
  if (options.uses_parser) std::ranges::sort(names);
  return in_order(model.outputs(), options.output_names.empty() ? names : options.output_names, "output");
}

void check_file_count(size_t files, const OrderedPorts& ordered, std::string_view flag) {
  if (files == 0 || (!ordered.ports.empty() && files % ordered.ports.size() == 0)) return;
  fail("{} has {} files, but needs one for each of {}", flag, files, comma_separated(names_of(ordered.ports)));
}

Tensor read_tensor(const std::string& path, const Port& port, bool quantizes) {
  const std::string bytes = read_file(path);
  if (!is_text(bytes)) return as_port_type(read_input(path, port, {}, {}), port.type);
  try {
    return decode_text_tensor(bytes, port, quantizes ? Numbers::Real : Numbers::Stored);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

std::vector<Tensors> read_input_sets(const OrderedPorts& inputs, const ExecuteNetworkOptions& options) {
  const std::vector<std::string>& files = options.input_files;
  const size_t count = inputs.ports.size();
  check_file_count(files.size(), inputs, "-d");
  std::vector<Tensors> sets(files.empty() ? 1 : files.size() / count, Tensors(count));
  for (size_t k = 0; k < sets.size() * count; ++k) {
    const Port& port = inputs.ports[k % count];
    Tensor& tensor = sets[k / count][inputs.positions[k % count]];
    tensor = files.empty() ? as_port_type(filled(port.type.data_type(), smallest_shape(port), 0), port.type)
                           : read_tensor(std::string(trimmed(files[k])), port, options.quantizes_inputs);
  }
  return sets;
}

void write_tensor(const std::string& path, const std::string& name, const Tensor& tensor, bool has_heading) {
  if (path.find(".npy") != std::string::npos) return write_npy(path, tensor);
  const std::string heading = has_heading ? fmt::format("{}, {} : ", name, armnn_name_of(tensor.data_type())) : "";
  write_file(path, {heading, text_of_elements(tensor, has_heading ? Notation::Short : Notation::Fixed)});
}

}  // namespace ferrule::cli
