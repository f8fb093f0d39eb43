#include "runtime/compile/custom_op.h"

#include "ops/custom.h"

namespace ferrule {
namespace {

/// Points the tensors that are present at successive addresses.
void rebind(std::vector<Tensor>& tensors, void* const* addresses) {
  for (Tensor& tensor : tensors) {
    if (tensor) tensor = Tensor(tensor.type(), tensor.shape(), *addresses++);
  }
}

}  // namespace

CompiledOp compile_custom(const Node& node) {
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
    return {[&custom = node.as<Custom>()->call, inputs,
             outputs = std::vector(planning.outputs.begin(), planning.outputs.end())](const Call& call) mutable {
      rebind(inputs, call.inputs);
      rebind(outputs, call.outputs);
      custom.op->run(inputs, outputs, custom.attributes);
    }};
  };
  return compiled;
}

}  // namespace ferrule
