#include "runtime/compile/own_steps.h"

#include <algorithm>

#include "ops/custom.h"
#include "tensor/objects.h"

namespace ferrule {
namespace {

/// Points the tensors that are present at successive addresses.
void rebind(std::vector<Tensor>& tensors, void* const* addresses) {
  for (Tensor& tensor : tensors) {
    if (tensor) tensor = Tensor(tensor.type(), tensor.shape(), *addresses++);
  }
}

}  // namespace

bool is_own_step(const Node& node) {
  const auto has_objects = [](const Value* value) { return value && holds_objects(value->type); };
  return node.as<Custom>() || std::ranges::any_of(node.inputs, has_objects) ||
         std::ranges::any_of(node.outputs, has_objects);
}

CompiledOp compile_own_step(const Node& node) {
  CompiledOp compiled{.nodes = {&node}};
  for (const Value* input : node.inputs) {
    if (input) compiled.inputs.push_back({input});
  }
  for (const Value* output : node.outputs) compiled.outputs.push_back({output});
  compiled.plan = [&node](const Planning& planning) -> Step {
    std::vector<Tensor> inputs;
    size_t present = 0;
    for (const Value* input : node.inputs) inputs.push_back(input ? planning.inputs[present++] : Tensor());
    // A plan belongs to one session, so its step may keep and change these.
    return {[&node, inputs,
             outputs = std::vector(planning.outputs.begin(), planning.outputs.end())](const Call& call) mutable {
      rebind(inputs, call.inputs);
      rebind(outputs, call.outputs);
      if (const auto* custom = node.as<Custom>()) return custom->call.op->run(inputs, outputs, custom->call.attributes);
      evaluate(node.op, {inputs, outputs, call.cancellation, call.objects});
    }};
  };
  return compiled;
}

}  // namespace ferrule
