#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/elementwise/instructions.h"
#include "backends/cpu/operators.h"
#include "tensor/types.h"

namespace ferrule::cpu {
namespace {

void compile(const Node& node, Draft& draft) {
  if (compile_scaled_layers(node, draft)) return;
  const auto always = [](const Value* /*value*/) { return true; };
  Chain::take_followers(node.output(), draft, always, always);
  const auto chain = std::make_shared<const Chain>(draft.kernels, draft.compiled.nodes);
  for (const Value* input : chain->inputs()) draft.read(input, Layout::DenseLastAxis, true);
  draft.write(draft.compiled.nodes.back()->output(), Layout::DenseLastAxis);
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
