#include "c_api/handles.h"

using namespace ferrule;
using namespace ferrule::c_api;

namespace {

LoadOptions given_or_default(const ferrule_options* options) { return options ? options->options : LoadOptions(); }

ferrule_port port_at(const std::vector<Port>& ports, size_t index) {
  require(index < ports.size(), "there is no port ", index, " among ", ports.size());
  const Port& port = ports[index];
  Shape shape;
  for (const Axis& axis : port.shape.value_or(std::vector<Axis>())) shape.push_back(axis.size);
  ferrule_port result{port.name.c_str(), spec_of(port.type.data_type(), shape)};
  if (!port.shape) result.spec.rank = -1;
  if (const Quantization* quantization = port.type.quantization()) {
    result.scale_count = quantization->scales.size();
    result.scales = quantization->scales.data();
    result.zero_points = quantization->zero_points.data();
    result.axis = quantization->axis;
  }
  return result;
}

}  // namespace

ferrule_status ferrule_model_load(const char* path, const ferrule_options* options, ferrule_model** model) {
  return guarded([&] {
    *present(model, "model") = nullptr;
    *model = new ferrule_model{Model::load(present(path, "path"), given_or_default(options))};
  });
}

ferrule_status ferrule_model_from_bytes(const void* bytes, size_t size, const ferrule_options* options,
                                        ferrule_model** model) {
  return guarded([&] {
    *present(model, "model") = nullptr;
    const auto* first = static_cast<const std::byte*>(present(bytes, "bytes"));
    *model = new ferrule_model{Model::from_bytes({first, size}, given_or_default(options))};
  });
}

void ferrule_model_free(ferrule_model* model) { delete model; }

ferrule_status ferrule_model_count_ports(const ferrule_model* model, const char* signature, size_t* inputs,
                                         size_t* outputs) {
  return guarded([&] {
    *present(inputs, "inputs") = present(model, "model")->model.inputs(signature_or_main(signature)).size();
    *present(outputs, "outputs") = model->model.outputs(signature_or_main(signature)).size();
  });
}

ferrule_status ferrule_model_input(const ferrule_model* model, const char* signature, size_t index,
                                   ferrule_port* port) {
  return guarded([&] {
    *present(port, "port") = port_at(present(model, "model")->model.inputs(signature_or_main(signature)), index);
  });
}

ferrule_status ferrule_model_output(const ferrule_model* model, const char* signature, size_t index,
                                    ferrule_port* port) {
  return guarded([&] {
    *present(port, "port") = port_at(present(model, "model")->model.outputs(signature_or_main(signature)), index);
  });
}

const char* ferrule_model_signature(const ferrule_model* model, size_t index) {
  return index < model->signatures.size() ? model->signatures[index].c_str() : nullptr;
}

const char* ferrule_model_metadata(const ferrule_model* model, const char* key, size_t* size) {
  for (const auto& [name, value] : model->model.metadata()) {
    if (name == key) return with_size(value, size);
  }
  return nullptr;
}
