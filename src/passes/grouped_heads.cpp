#include "ferrule/ops/attention.h"
#include "ferrule/ops/movement.h"
#include "passes/axis_groups.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

/// The tensor whose heads `x` repeats, each several times in a row; `x` itself if there is none.
Value* before_repeating_heads(Value* x) {
  const Value* repeated = before_reshapes(x);
  if (!produced_by<Expand>(repeated) && !produced_by<Tile>(repeated)) return x;
  Value* source = before_reshapes(operand(repeated));
  const Dims& from = source->shape;
  if (from.size() != 4 || repeated->rank() != 5 || source->type != x->type) return x;
  // The model may take the batch and the number of keys from other tensors, and so with other symbols.
  const Dims& to = x->shape;
  const Dim copies = repeated->shape[2];
  const Dims split{from[0], from[1], 1, from[2], from[3]};
  const Dims target{to[0], from[1], copies, to[2], from[3]};
  const bool repeats = operand(repeated)->shape == split && to[1] == from[1] * copies && to[3] == from[3] &&
                       fits_into({to[0], to[2]}, {from[0], from[2]}) && repeated->shape == broadcast(split, target);
  return repeats ? source : x;
}

}  // namespace

Value* share_repeated_heads(Graph& graph, Node& node) {
  if (!node.as<Attention>()) return nullptr;
  Value* keys = before_repeating_heads(node.input(1));
  Value* values = before_repeating_heads(node.input(2));
  if (keys == node.input(1) || keys->shape[1] != values->shape[1]) return nullptr;
  Values inputs = node.inputs;
  inputs[Attention::kKeys] = keys;
  inputs[Attention::kValues] = values;
  return add_like(graph, node, node.op, std::move(inputs))->output();
}

}  // namespace ferrule::passes
