#include "backends/cpu/inner_op.h"
#include "backends/cpu/planar/planar.h"

namespace ferrule::cpu {
namespace {

Tensor as_one_channel(const Tensor& planes) {
  Shape shape = planes.shape();
  shape[0] *= shape.back();
  shape.back() = 1;
  return unbound_tensor(planes.type(), shape);
}

}  // namespace

void compile_planar_pool(const Node& node, Draft& draft, void (*compile)(const Node&, Draft&)) {
  const Value* x = node.input(0);
  TensorInfo planes{x->type, x->shape};
  planes.shape[0] = planes.shape[0] * planes.shape.back();
  planes.shape.back() = 1;
  const auto inner =
      std::make_shared<const InnerOp>(node.op, planes, std::vector<Tensor>{}, node.output()->type, compile, draft);
  draft.read(x, Layout::Planes);
  draft.write(node.output(), Layout::Planes);
  draft.compiled.plan = [inner](const Planning& planning) {
    return inner->plan(as_one_channel(planning.inputs[0]), as_one_channel(planning.outputs[0]), planning.threads);
  };
}

}  // namespace ferrule::cpu
