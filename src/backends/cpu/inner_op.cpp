#include "backends/cpu/inner_op.h"

namespace ferrule::cpu {

InnerOp::InnerOp(const Op& op, const TensorInfo& input, const std::vector<Tensor>& constants, const ElementType& result,
                 void (*compile)(const Node&, Draft&), Draft& outer) {
  Values inputs{graph_.add_input({}, input)};
  for (const Tensor& constant : constants) inputs.push_back(graph_.constant(constant));
  const Node* node = graph_.add_node(op, inputs, {&result, 1});
  graph_.add_output(node->output());
  Fusion fusion(outer.kernels, {.nodes = {node}}, outer.fusion.options);
  Draft draft(fusion);
  draft.take(*node);
  compile(*node, draft);
  compiled_ = std::move(draft.compiled);
  outer.compiled.weight_bytes += compiled_.weight_bytes;
  outer.compiled.later_weight_bytes = compiled_.later_weight_bytes;
}

Step InnerOp::plan(const Tensor& input, const Tensor& output, int threads) const {
  const TensorInfo result{output.type(), Dims(output.shape())};
  return compiled_.plan(
      {{&input, 1}, {&output, 1}, [&](const Value* /*result*/) -> const TensorInfo& { return result; }, threads});
}

}  // namespace ferrule::cpu
