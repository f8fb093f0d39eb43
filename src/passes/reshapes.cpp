#include "ferrule/ops/reshaping.h"
#include "passes/axis_groups.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {

Value* simplify_reshape(Graph& graph, Node& node) {
  const Value* result = node.output();
  if (!is_reshaped(result)) return nullptr;
  Value* x = node.input(0);
  if (Value* earlier = reshaped_from(x, result->shape)) return earlier;
  Value* first = before_reshapes(x);
  if (first != x && all_known(first->shape) && all_known(result->shape)) return regroup(graph, first, result->shape);
  if (!node.as<Reshape>() || node.input(1)->data) return nullptr;
  return regroup(graph, x, result->shape, Regrouping::of(node).free_axis);
}

}  // namespace ferrule::passes
