#include "derive/source.h"

#include <algorithm>

#include "base/budget.h"
#include "graph/evaluate.h"
#include "ops/product.h"
#include "passes/match.h"
#include "runtime/compile/ports.h"
#include "runtime/model/model_impl.h"
#include "tensor/types.h"

namespace ferrule {
namespace {

/// A bias of plain integers counts in units that only its product knows. With those in its type, it can stand alone.
void give_units_to_bias(Graph& graph, Node& product) {
  Value* bias = product.input(kBias);
  const ElementType& input = product.input(kInput)->type;
  const Quantization* weights = product.input(kWeights)->type.quantization();
  if (!bias || is_real(bias->type) || !is_real(input)) return;
  const Tensor counts = require_constant(bias, "the bias of a quantised product");
  Quantization units{.zero_points = std::vector<int32_t>(counts.size())};
  for (int64_t c = 0; c < counts.size(); ++c) {
    units.scales.push_back(scale_of(input) * (weights ? weights->scales[c % weights->scales.size()] : 1));
  }
  while (bias->name.empty() && bias->producer) bias = passes::operand(bias);
  graph.redirect({&product, kBias}, graph.constant(counts.reinterpret({counts.data_type(), units}), bias->name));
}

}  // namespace

SourceGraph::SourceGraph(const Model& model)
    : signature{"", model.inputs(), model.outputs()}, metadata(model.metadata()) {
  const Model::Impl& loaded = Model::Impl::of(model);
  options = loaded.options;
  options.origin = loaded.path;
  // The graph has those ports already.
  options.inputs.clear();
  options.outputs.clear();
  require(loaded.options.states.empty(),
          "a model whose outputs are tied to inputs cannot be trained, quantised or saved");
  std::vector<TensorInfo> inputs;
  for (const Port& port : signature.inputs) {
    require(port.shape.has_value(), "input '", port.name,
            "' has no declared rank, so the model cannot be trained, quantised or saved");
    inputs.push_back(general_info(port, port.shape->size()));
  }
  const OpenedFile opened = loaded.source.open();
  try {
    graph = within(options.limits, [&] { return opened.file->import(0, inputs); });
  } catch (const NeedsInputs& need) {
    fail("the model cannot be trained, quantised or saved, as its graph depends on the inputs of a run: ", need.what());
  }
  require(graph.states.empty(), "a model with state cannot be trained, quantised or saved");
  for (Node* node : graph.nodes()) {
    if (passes::is_product(*node)) give_units_to_bias(graph, *node);
  }
  graph.tidy();
}

size_t SourceGraph::find_output(std::string_view name) const {
  const std::optional<size_t> position = name.empty() ? 0 : find_port(signature.outputs, name);
  if (!position) fail("there is no output '", name, "'; the outputs are ", names_of(signature.outputs));
  const Value* output = graph.outputs()[*position];
  require(is_real(output->type), "output '", signature.outputs[*position].name, "' is ", output->type,
          ", which has no gradient");
  return *position;
}

const std::string& origin_of(const Model& model) { return Model::Impl::of(model).path; }

Port port_of(std::string name, const Value* value) { return {std::move(name), value->type, axes_of(value->shape)}; }

Signature signature_of(const Graph& graph) {
  Signature signature;
  for (const Value* input : graph.inputs()) signature.inputs.push_back(port_of(input->name, input));
  for (const Value* output : graph.outputs()) signature.outputs.push_back(port_of(output->name, output));
  return signature;
}

std::vector<bool> find_dependents(const Graph& graph, const Values& sources) {
  std::vector<bool> depends(graph.value_count());
  for (const Value* source : sources) depends[source->id] = true;
  for (const Node* node : graph.nodes()) {
    if (std::ranges::none_of(node->inputs, [&](const Value* input) { return input && depends[input->id]; })) continue;
    for (const Value* output : node->outputs) depends[output->id] = true;
  }
  return depends;
}

}  // namespace ferrule
