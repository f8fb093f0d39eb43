#include "formats/armnn/armnn.h"

#include "base/budget.h"
#include "formats/armnn/layers.h"
#include "formats/armnn/lowering.h"
#include "graph/unsupported.h"

namespace ferrule::armnn {
namespace {

Port port_of(const PortRecord& port, const TensorRecord& tensor) {
  Port result{port.name, tensor.type};
  if (!tensor.shape) return result;
  result.shape.emplace();
  for (const int64_t size : *tensor.shape) result.shape->push_back({size});
  return result;
}

void lower(Lowering& layer) {
  const LayerRule* rule = find_rule(layer.record.type);
  require(rule != nullptr, "this layer is not supported");
  rule->lower(layer);
}

class ArmnnFile final : public ModelFile {
 public:
  ArmnnFile(SharedBytes bytes, CustomOps custom_ops)
      : network_(read_network(std::move(bytes))), custom_ops_(std::move(custom_ops)), signatures_(1) {
    for (const PortRecord& port : network_.inputs) {
      signatures_[0].inputs.push_back(port_of(port, network_.layers[port.layer].outputs[0]));
    }
    for (const PortRecord& port : network_.outputs) {
      const Connection& source = network_.layers[port.layer].inputs[0];
      signatures_[0].outputs.push_back(port_of(port, network_.layers[source.layer].outputs[source.slot]));
    }
  }

  const std::vector<Signature>& signatures() const override { return signatures_; }

  Graph import(size_t /*signature*/, std::span<const TensorInfo> inputs) const override {
    Graph graph;
    Import import{network_, custom_ops_, graph, std::vector<LayerResults>(network_.layers.size())};
    for (size_t k = 0; k < inputs.size(); ++k) {
      const PortRecord& port = network_.inputs[k];
      import.results[port.layer].values = {graph.add_input(port.name, inputs[k])};
    }

    Unsupported unsupported;
    for (const size_t index : network_.running_order) {
      const LayerRecord& record = network_.layers[index];
      if (!import.results[index].values.empty()) continue;
      spend_operator(record.inputs.size());
      graph.name_next_nodes(record.name);
      Lowering layer(import, index);
      try {
        lower(layer);
      } catch (const NeedsInputs& need) {
        unsupported.throw_if_any();
        throw NeedsInputs(text("node '", record.name, "' (", record.type, "): ", need.what()));
      } catch (const Error& error) {
        unsupported.add(record.name, record.type, error.what());
        if (!layer.pretend()) break;
      }
    }
    unsupported.throw_if_any();
    for (const PortRecord& port : network_.outputs) graph.add_output(import.results[port.layer].values[0]);
    return graph;
  }

 private:
  NetworkRecord network_;
  CustomOps custom_ops_;
  std::vector<Signature> signatures_;
};

}  // namespace

std::unique_ptr<ModelFile> open(SharedBytes bytes, const CustomOps& custom_ops) {
  return std::make_unique<ArmnnFile>(std::move(bytes), custom_ops);
}

}  // namespace ferrule::armnn
