#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/elementwise/instructions.h"
#include "backends/cpu/operators.h"
#include "tensor/types.h"

namespace ferrule::cpu {
namespace {

/// A chain runs on planes as it would on NCHW tensors.
void compile_on_planes(const std::shared_ptr<const Chain>& chain, const Value* result, Draft& draft) {
  for (const Value* input : chain->inputs()) {
    draft.read(input, input->shape == result->shape ? Layout::Planes : Layout::Dense, true);
  }
  draft.write(result, Layout::Planes);
  draft.compiled.plan = [chain](const Planning& planning) {
    const Shape& shape = planning.outputs[0].shape();
    std::vector<Tensor> inputs;
    for (const Tensor& input : planning.inputs) inputs.push_back(channels_first(input.broadcast(shape)));
    const Tensor output = channels_first(planning.outputs[0]);
    return plan_chain(*chain, {inputs, {&output, 1}, planning.info, planning.threads});
  };
}

void compile(const Node& node, Draft& draft) {
  if (compile_scaled_layers(node, draft)) return;
  const auto always = [](const Value* /*value*/) { return true; };
  Chain::take_followers(node.output(), draft, always, always);
  const auto chain = std::make_shared<const Chain>(draft.kernels, draft.compiled.nodes);
  const Value* result = draft.compiled.nodes.back()->output();
  const auto brings_planes = [&](const Value* input) {
    return input->shape == result->shape && draft.fusion.in_planes.contains(input);
  };
  if (std::ranges::any_of(chain->inputs(), brings_planes)) return compile_on_planes(chain, result, draft);
  for (const Value* input : chain->inputs()) draft.read(input, Layout::DenseLastAxis, true);
  draft.write(result, Layout::DenseLastAxis);
  draft.compiled.plan = [chain](const Planning& planning) { return plan_chain(*chain, planning); };
}

std::string refusal(const Node& node) {
  return is_chainable(node) ? "" : text("it has no kernel from ", node.input(0)->type, " to ", node.output()->type);
}

constexpr Operator kOperators[] = {
    {"Unary", refusal, compile}, {"Binary", refusal, compile},     {"Select", refusal, compile},
    {"Cast", refusal, compile},  {"Dequantize", refusal, compile},
};

}  // namespace

Operators elementwise_operators() { return kOperators; }

}  // namespace ferrule::cpu
