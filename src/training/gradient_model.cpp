// A model that computes the gradients of another.

#include <algorithm>

#include "derive/source.h"
#include "ferrule/training.h"
#include "ops/replay.h"
#include "ops/term.h"
#include "passes/gradients/gradient.h"
#include "passes/passes.h"
#include "runtime/compile/ports.h"
#include "runtime/model/model_impl.h"
#include "tensor/types.h"
#include "training/weights.h"

namespace ferrule {
namespace {

using namespace training;

/// `positions` are those of the sources among the inputs of `forward`. If there is one more of `inputs` than it has
/// ahead of its weights, that is the seed.
Graph import_gradient(const Thawed& forward, const std::vector<size_t>& positions, std::span<const TensorInfo> inputs) {
  const size_t count = forward.first_weight();
  Graph graph;
  Replay copy(forward.graph, graph);
  // The passes would turn products of a quantised source back into integer ones.
  std::vector<TensorInfo> widened(inputs.begin(), inputs.begin() + static_cast<ptrdiff_t>(count));
  for (const size_t position : positions) {
    if (position < count) widened[position] = {widened_type(inputs[position].type), inputs[position].shape};
  }
  copy.make_inputs(widened);
  const Term seed(graph, inputs.size() > count ? graph.add_input("seed", inputs.back()) : nullptr);
  for (const Value* weight : forward.weights()) copy.make_input(weight, *weight);
  Values sources;
  for (const size_t position : positions) sources.push_back(copy(forward.graph.inputs()[position]));
  copy.finish(forward.graph.outputs());

  // The rules do better on whole norms and activations, and on one layout, than on an exporter's spelling.
  canonicalize(graph);
  const Term result(graph, graph.outputs()[0]);
  for (Value* slope : gradient(graph, result, (seed ? seed : result.scalar(1)).reshape(result.sizes()), sources)) {
    graph.add_output(slope);
  }
  return freeze(graph, forward.initial, inputs);
}

Model gradient_model(const SourceGraph& source, std::string_view output, std::span<const std::string> names) {
  const size_t index = source.find_output(output);
  const Values& inputs = source.graph.inputs();
  Values varying;
  Values weights;
  std::vector<size_t> positions;
  for (const std::string& name : names) {
    const std::optional<size_t> input = find_port(source.signature.inputs, name);
    positions.push_back(input.value_or(inputs.size() + weights.size()));
    if (input) {
      varying.push_back(inputs[*input]);
    } else {
      weights.push_back(find_constant(source.graph, name));
    }
    require(!input || is_real(varying.back()->type), "input '", name, "' holds plain integers, which have no gradient");
  }
  const auto forward =
      std::make_shared<const Thawed>(source.graph, weights, Values{source.graph.outputs()[index]}, varying);

  const Value* result = forward->graph.outputs()[0];
  const std::string& name = source.signature.outputs[index].name;
  Signature signature{"", source.signature.inputs, {port_of(name, result)}};
  if (product(result->shape) != 1) signature.inputs.push_back(port_of(name + ".gradient", result));
  for (size_t k = 0; k < names.size(); ++k) {
    Port& port = signature.outputs.emplace_back(port_of(names[k] + ".gradient", forward->graph.inputs()[positions[k]]));
    port.type = widened_type(port.type);
  }
  const auto import = [=](std::span<const TensorInfo> given) { return import_gradient(*forward, positions, given); };
  return model_of(import, signature, {}, source.options);
}

}  // namespace

std::vector<Port> weights_of(const Model& model) {
  return public_call(origin_of(model), [&] {
    const SourceGraph source(model);
    std::vector<Port> ports;
    for (const Value* weight : find_weights(source.graph)) ports.push_back(port_of(weight->name, weight));
    return ports;
  });
}

Model gradient(const Model& model, std::string_view output, ListView<std::string> with_respect_to) {
  return public_call(origin_of(model), [&] { return gradient_model(SourceGraph(model), output, with_respect_to); });
}

}  // namespace ferrule
