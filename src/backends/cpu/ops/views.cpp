#include <utility>

#include "backends/cpu/elementwise/chain.h"
#include "backends/cpu/numbers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sequence.h"
#include "backends/reference/reference_backend.h"

// Operators whose result is a view of their input in other memory: Tile, and the views that change the quantisation.
// Those that keep it cost nothing, and no back end sees them.
namespace ferrule::cpu {
namespace {

using Place = Sequence::Place;

/// `x` with an axis of stride 0 ahead of each that is repeated. No tensor if that makes too many axes.
Tensor tiled(const Tensor& x, const Shape& result) {
  Shape shape;
  Shape strides;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.shape()[axis];
    for (const auto& [count, stride] : {std::pair{result[axis] / size, int64_t{0}}, {size, x.strides()[axis]}}) {
      if (count == 1) continue;
      if (shape.size() == kMaxRank) return {};
      shape.push_back(count);
      strides.push_back(stride);
    }
  }
  return x.as_strided(shape, strides, x.offset());
}

/// The result's elements in row-major order, though maybe not in its shape.
Tensor viewed(const Node& node, const Tensor& x, const Planning& planning) {
  const Shape& result = planning.outputs[0].shape();
  if (kind_of(node.op) == OpKind::Reshaping) return x;
  if (!is_view(node.op)) return tiled(x, result);
  std::vector<Tensor> inputs{x};
  for (size_t k = 1; k < node.inputs.size(); ++k) inputs.push_back(planning.info(node.input(k)).data);
  return view_of(node.op, inputs, result);
}

Step plan_view(const Kernels& kernels, const CompiledOp& compiled, const Chain& conversion, const Planning& planning) {
  Sequence sequence(kernels, planning);
  Place from = sequence.input();
  from.view = viewed(*compiled.nodes[0], from.view, planning);
  if (!from.view) return plan_on_reference(compiled, planning, "cpu: too many axes are repeated");
  const Place to = sequence.output().with(sequence.output().view.reshape(from.view.shape()));
  if (conversion.empty()) {
    sequence.copy(from, to);
    return std::move(sequence).finish();
  }
  if (!has_layout(from.view, Layout::DenseLastAxis)) {
    const Place dense = sequence.temporary(from.view.type(), from.view.shape());
    sequence.copy(std::exchange(from, dense), dense);
  }
  sequence.add(conversion, {from}, to);
  return std::move(sequence).finish();
}

void compile(const Node& node, Draft& draft) {
  const ElementType& from = node.input(0)->type;
  const ElementType& to = node.output()->type;
  draft.read(node.input(0), Layout::DenseLastAxis);
  draft.write(node.output());
  const auto conversion =
      std::make_shared<const Chain>(from == to ? Chain() : Chain::conversion(draft.kernels, from, to));
  draft.compiled.plan = [conversion, &kernels = draft.kernels,
                         plain = std::make_shared<const CompiledOp>(draft.compiled)](const Planning& planning) {
    return plan_view(kernels, *plain, *conversion, planning);
  };
}

std::string refusal(const Node& node) {
  const ElementType& type = node.output()->type;
  const bool keeps_type = node.input(0)->type == type && is_uniform(type) && size_of(type) > 0;
  return keeps_type ? "" : refusal_unless_like_floats(node, 1);
}

constexpr Operator kOperators[] = {
    {"Tile", refusal, compile},      {"Transpose", refusal, compile}, {"Slice", refusal, compile},
    {"Expand", refusal, compile},    {"Identity", refusal, compile},  {"Reshape", refusal, compile},
    {"Squeeze", refusal, compile},   {"Unsqueeze", refusal, compile}, {"Flatten", refusal, compile},
    {"Unflatten", refusal, compile},
};

}  // namespace

Operators view_operators() { return kOperators; }

}  // namespace ferrule::cpu
