#include "formats/armnn/lowering.h"

// Layers that bring values in, route them, and take them out.
namespace ferrule::armnn {
namespace {

/// Those that the network lists are bound before any layer is lowered.
void lower_input(Lowering& /*layer*/) { fail("the network does not list this input"); }

void lower_output(Lowering& layer) {
  require(layer.input_branches(0).empty(), "it lies in a branch of a Switch, with no Merge after it");
  layer.results.values = {layer.input()};
}

void lower_constant(Lowering& layer) {
  const Term value = layer.constant(layer.record.table, 1, "constant");
  layer.set_output_bits(value);
  // Older serialisers give the output only the first of several scales.
  if (!is_uniform(value.type())) layer.results.values[0] = value;
}

/// As in TensorFlow, output 0 exists if the condition at input 1 is false, and output 1 if it is true. Here both
/// branches run, and their Merge chooses.
void lower_switch(Lowering& layer) {
  const Term condition = layer.input(1);
  require(product(condition->shape) == 1, "the condition has shape ", condition->shape, ", but must be one number");
  for (const size_t k : {0, 1}) {
    layer.set_output(layer.input(0), k);
    layer.results.branches[k][condition] = k == 1;
  }
}

void lower_merge(Lowering& layer) {
  const Term first = layer.input(0);
  const Term second = layer.input(1);
  const Branches& others = layer.input_branches(1);
  for (const auto& [condition, side] : layer.input_branches(0)) {
    if (!others.contains(condition) || others.at(condition) == side) continue;
    const Term holds =
        Term(first.graph(), condition).reshape(Ints{}).cast(DataType::Float32).binary(BinaryKind::NotEqual, 0.0);
    layer.set_output(side ? holds.select(first, second) : holds.select(second, first));
    layer.results.branches[0].erase(condition);
    return;
  }
  fail("its inputs are not the two branches of a Switch");
}

/// It stands for an operator that Arm NN's parser did not know.
void lower_stand_in(Lowering& layer) {
  const auto op = find_custom_op(layer.import.custom_ops, layer.record.name);
  require(op != nullptr,
          "it stands for an unknown operator: load the original model, or give a custom operator its name");
  Values inputs;
  for (size_t k = 0; k < layer.input_count(); ++k) inputs.push_back(layer.input(k));
  const Node* node = layer.import.graph.add_node(Custom{{op, {}}}, inputs);
  for (size_t k = 0; k < node->outputs.size(); ++k) layer.set_output_bits({layer.import.graph, node->output(k)}, k);
}

constexpr LayerRule kRules[] = {
    {"Input", lower_input},   {"Output", lower_output}, {"Constant", lower_constant},
    {"Switch", lower_switch}, {"Merge", lower_merge},   {"StandIn", lower_stand_in},
};

}  // namespace

LayerRules plumbing_rules() { return kRules; }

}  // namespace ferrule::armnn
