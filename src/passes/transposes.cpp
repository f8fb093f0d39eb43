#include <algorithm>

#include "ferrule/ops/movement.h"
#include "ops/compose.h"
#include "passes/axis_groups.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

/// The order of the Transpose that makes `value`, if one does and it changes nothing else.
const Ints* transposed_by(const Value* value) {
  const auto* op = produced_by<Transpose>(value);
  return op && keeps_type(*value->producer) ? &op->order : nullptr;
}

/// Reorders one side of a reshape to suit the other, whose axes lie in memory in the sequence `layout`. None if that
/// would tear a group apart. An axis of size 1 stays with its neighbour, or in front.
std::optional<Ints> follow_groups(const AxisGroups& groups, Ints AxisGroup::*given, const Ints& layout,
                                  Ints AxisGroup::*wanted, size_t wanted_rank) {
  constexpr int64_t kNone = -1;
  Ints place(wanted_rank, kNone);
  for (const AxisGroup& group : groups) {
    const auto run = std::ranges::search(layout, group.*given);
    if (run.empty()) return std::nullopt;
    for (const int64_t axis : group.*wanted) place[axis] = run.begin() - layout.begin();
  }
  if (!groups.empty()) {
    const int64_t last = (groups.back().*wanted).back();
    std::fill(place.begin() + last, place.end(), place[last]);
    for (int64_t axis = last; axis > (groups.front().*wanted).front(); --axis) {
      if (place[axis] == kNone) place[axis] = place[axis + 1];
    }
  }
  Ints order = iota(0, std::ssize(place));
  std::ranges::sort(order, {}, [&](int64_t axis) { return std::pair(place[axis], axis); });
  return order;
}

}  // namespace

Value* join_transposes(Graph& graph, Node& node) {
  const Ints* order = transposed_by(node.output());
  if (!order || (!transposed_by(node.input(0)) && !std::ranges::is_sorted(*order))) return nullptr;
  return permute(graph, node.input(0), *order);
}

Value* sink_transpose_past_elementwise(Graph& graph, Node& node) {
  if (kind_of(node.op) != OpKind::Elementwise || !is_uniform(node.output()->type)) return nullptr;
  const auto varying = std::ranges::find_if_not(node.inputs, is_constant);
  if (varying == node.inputs.end()) return nullptr;
  const Value* x = *varying;
  const Ints* order = transposed_by(x);
  if (!order || x->shape != node.output()->shape) return nullptr;
  if (bit_width(node.output()->type.data_type()) > bit_width(x->type.data_type())) return nullptr;
  const auto can_follow = [&](const Value* input) {
    return input == x || (is_constant(input) && is_uniform(input->type));
  };
  if (!std::ranges::all_of(node.inputs, can_follow)) return nullptr;
  if (std::ssize(x->uses) != std::ranges::count(node.inputs, x)) return nullptr;

  Values inputs;
  for (Value* input : node.inputs) inputs.push_back(permute_operand(graph, input, inverse_permutation(*order)));
  return transpose(graph, add_like(graph, node, node.op, inputs)->output(), *order);
}

Value* sink_transpose_past_reshape(Graph& graph, Node& node) {
  if (!is_reshaped(node.output())) return nullptr;
  const Value* x = node.input(0);
  const Ints* order = transposed_by(x);
  const Node* reader = node.output()->sole_reader();
  // With other readers the Transpose stays, so its copy must be sure to join the next one.
  if (!order || !(is_read_once(x) || (reader && reader->as<Transpose>()))) return nullptr;
  const Regrouping reshape = Regrouping::of(node);
  const std::optional<AxisGroups> groups = reshape.groups();
  if (!groups) return nullptr;
  const Ints layout = without_unit_axes(inverse_permutation(*order), x->shape);
  const auto stored = follow_groups(*groups, &AxisGroup::from, layout, &AxisGroup::to, reshape.to.size());
  if (!stored) return nullptr;

  const Ints restore = inverse_permutation(*stored);
  const int64_t free_axis = reshape.free_axis < 0 ? -1 : restore[reshape.free_axis];
  Value* reshaped = regroup(graph, operand(x), permuted_shape(reshape.to, *stored), free_axis);
  return reshaped ? transpose(graph, reshaped, restore) : nullptr;
}

Value* join_transposes_across_reshape(Graph& graph, Node& node) {
  const Ints* order = transposed_by(node.output());
  if (!order || !is_read_once(node.input(0))) return nullptr;
  Value* x = node.input(0);
  Value* source = transposed_source(x);
  if (!source) return nullptr;
  const std::optional<AxisGroups> groups = Regrouping{source->shape, x->shape}.groups();
  if (!groups) return nullptr;
  const Ints layout = without_unit_axes(*order, x->shape);
  const auto earlier = follow_groups(*groups, &AxisGroup::to, layout, &AxisGroup::from, source->rank());
  return earlier ? regroup(graph, permute(graph, source, *earlier), node.output()->shape) : nullptr;
}

Value* transpose_as_reshape(Graph& graph, Node& node) {
  const Ints* order = transposed_by(node.output());
  if (!order || !std::ranges::is_sorted(without_unit_axes(*order, node.input(0)->shape))) return nullptr;
  return regroup(graph, node.input(0), node.output()->shape);
}

}  // namespace ferrule::passes
