#include "formats/onnx/onnx.h"

#include <algorithm>

#include "base/fail.h"
#include "formats/onnx/ports.h"
#include "formats/onnx/scope.h"

namespace ferrule::onnx {
namespace {

class OnnxFile : public ModelFile {
 public:
  OnnxFile(SharedBytes bytes, const ExternalData& external, const CustomOps& custom_ops,
           std::span<const std::string> inputs)
      : bytes_(std::move(bytes)), model_(parse_model(bytes_, external)) {
    model_.custom_ops = custom_ops;
    Signature& main = signatures_.emplace_back();
    for (const ValueInfoProto& input : model_.graph.initialized_inputs) {
      if (std::ranges::count(inputs, input.name) > 0) {
        model_.graph.inputs.push_back(input);
      } else if (input.kind == ValueInfoProto::Kind::Tensor && find_data_type(input.type_code)) {
        main.optional_inputs.push_back(input_port(input));
      }
    }
    for (const ValueInfoProto& input : model_.graph.inputs) main.inputs.push_back(input_port(input));
    for (const ValueInfoProto& output : model_.graph.outputs) main.outputs.push_back(output_port(output, model_.graph));

    // With an input of unknown rank there is no import before the first run, and a refusal should not wait for that.
    if (std::any_of(main.inputs.begin(), main.inputs.end(), [](const Port& input) { return !input.shape; })) {
      Import(model_).refused().throw_if_any();
    }
  }

  const std::vector<Signature>& signatures() const override { return signatures_; }
  ModelInfo info() const override { return model_.info; }

  Graph import(size_t /*signature*/, std::span<const TensorInfo> inputs) const override {
    Import state(model_);
    Graph graph;
    Bindings arguments;
    for (size_t k = 0; k < inputs.size(); ++k) {
      arguments.push_back(Binding::of(graph.add_input(signatures_[0].inputs.at(k).name, inputs[k])));
    }
    Bindings results;
    try {
      results = Scope(state, graph).lower(model_.graph, arguments);
    } catch (const std::exception&) {
      state.refused().throw_if_any();
      throw;
    }
    state.refused().throw_if_any();

    for (size_t k = 0; k < results.size(); ++k) {
      try {
        graph.add_output(output_value(graph, results[k]));
      } catch (const Error& error) {
        fail("output '", model_.graph.outputs[k].name, "': ", error.what());
      }
    }
    graph.assumed_nonzero = state.assumed_nonzero;
    graph.tidy();
    return graph;
  }

 private:
  SharedBytes bytes_;
  ModelProto model_;
  std::vector<Signature> signatures_;
};

}  // namespace

std::unique_ptr<ModelFile> open(SharedBytes bytes, const ExternalData& external, const CustomOps& custom_ops,
                                std::span<const std::string> inputs) {
  return std::make_unique<OnnxFile>(std::move(bytes), external, custom_ops, inputs);
}

}  // namespace ferrule::onnx
