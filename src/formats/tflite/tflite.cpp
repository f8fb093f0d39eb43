#include "formats/tflite/tflite.h"

#include <algorithm>
#include <set>

#include "formats/tflite/lowering.h"
#include "graph/evaluate.h"

namespace ferrule::tflite {
namespace {

/// `is_ranked` says whether an empty shape is a scalar's.
Port port_of(const NamedTensor& named, const TensorRecord& tensor, bool is_ranked) {
  Port port{named.name, tensor.type};
  if (!is_ranked) return port;
  port.shape.emplace();
  for (const int64_t size : tensor.signature) port.shape->push_back({size < 0 ? Axis::kFree : size});
  return port;
}

Signature signature_of(const SignatureRecord& record, const SubgraphRecord& subgraph) {
  // Old files never say that a rank is known: there, an input with no shape is a scalar. An output with none may be
  // that of a custom operator, which the converter knew nothing about.
  const bool states_ranks = std::ranges::any_of(
      subgraph.tensors, [](const TensorRecord& tensor) { return tensor.has_rank && tensor.shape.empty(); });
  Signature signature{record.name};
  for (const NamedTensor& input : record.inputs) {
    const TensorRecord& tensor = subgraph.tensors[input.index];
    signature.inputs.push_back(port_of(input, tensor, tensor.has_rank || !states_ranks));
  }
  for (const NamedTensor& output : record.outputs) {
    signature.outputs.push_back(
        port_of(output, subgraph.tensors[output.index], subgraph.tensors[output.index].has_rank));
  }
  return signature;
}

/// Works out what the subgraphs that CALL_ONCE names assign to variables, and put into tables. That is what every
/// entry point starts with.
void initialize_variables(Import& import) {
  std::set<int64_t> initializers;
  for (const SubgraphRecord& subgraph : import.model.subgraphs) {
    for (const OperatorRecord& op : subgraph.operators) {
      if (op.name == "CALL_ONCE" && !op.is_custom) initializers.insert(op.options.integer(0));
    }
  }
  for (const int64_t subgraph : initializers) {
    Graph graph;
    Variables variables(graph, import.changing_axes);
    Scope(import, subgraph, graph, variables).call({});
    for (const State& state : graph.states) {
      const Tensor initial = fold(variables.read(state));
      require(static_cast<bool>(initial), "the first value of variable '", state.name, "' is not a constant");
      import.initial_values[state.name] = initial;
    }
  }
}

class TfliteFile final : public ModelFile {
 public:
  TfliteFile(SharedBytes bytes, const CustomOps& custom_ops) : model_(read_model(std::move(bytes))) {
    for (SubgraphRecord& subgraph : model_.subgraphs) {
      for (OperatorRecord& op : subgraph.operators) {
        if (op.is_custom) op.callers_op = find_custom_op(custom_ops, op.name);
      }
    }
    for (const SignatureRecord& record : model_.signatures) {
      signatures_.push_back(signature_of(record, model_.subgraphs[record.subgraph]));
    }
  }

  const std::vector<Signature>& signatures() const override { return signatures_; }
  ModelInfo info() const override { return model_.info; }

  Graph import(size_t signature, std::span<const TensorInfo> inputs) const override {
    const SignatureRecord& record = model_.signatures.at(signature);
    require(inputs.size() == record.inputs.size(), "the model takes ", record.inputs.size(), " inputs, not ",
            inputs.size());
    for (const auto& [name, index] : record.inputs) {
      const TensorRecord& tensor = model_.subgraphs[record.subgraph].tensors[index];
      require(tensor.unusable.empty() && !tensor.is_list, "input '", name,
              "': ", tensor.is_list ? "a tensor list is not supported" : tensor.unusable);
    }
    Import import{model_, changing_axes_};
    initialize_variables(import);

    Graph graph;
    Variables variables(graph, changing_axes_);
    Scope scope(import, record.subgraph, graph, variables);
    for (size_t k = 0; k < inputs.size(); ++k) graph.add_input(record.inputs[k].name, inputs[k]);
    for (size_t k = 0; k < inputs.size(); ++k) {
      const int64_t tensor = record.inputs[k].index;
      scope.bind(tensor, {with_type(graph, graph.inputs()[k], scope.usable(tensor).type)});
    }
    scope.lower_operators();
    for (const auto& [name, index] : record.outputs) {
      require(!scope.usable(index).is_list, "output '", name, "': a tensor list is not supported");
      graph.add_output(scope.value(index));
    }
    variables.add_outputs();
    return graph;
  }

 private:
  ModelRecord model_;
  ChangingAxes changing_axes_ = find_changing_axes(model_);
  std::vector<Signature> signatures_;
};

}  // namespace

std::unique_ptr<ModelFile> open(SharedBytes bytes, const CustomOps& custom_ops) {
  return std::make_unique<TfliteFile>(std::move(bytes), custom_ops);
}

}  // namespace ferrule::tflite
