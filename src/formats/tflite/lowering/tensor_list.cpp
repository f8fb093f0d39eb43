#include "formats/tflite/lowering/tensor_list.h"

#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "formats/tflite/lowering.h"

namespace ferrule::tflite {
namespace {

using enum BinaryKind;

Term list_input(const Lowering& op) { return {op.graph, op.any_input(0)}; }

/// `item_shape` has -1 for a size that is not known, and is itself the scalar -1 if the rank is not.
Term zeros(Term count, Term item_shape) {
  const Term shape =
      item_shape.rank() == 0 ? count : count.concat(0, {item_shape.cast(DataType::Int64).binary(Max, 0)});
  return Term(count.graph(), scalar(count.graph(), DataType::Float32, 0)).expand(shape);
}

/// The list with room for `items`, which are stacked too. Only a blank size grows, so a list whose items differ in
/// shape is an error.
Term suiting(Term list, Term items) {
  if (list.type() != items.type() || (list.rank() == 1 && items.rank() > 1))
    list = blank_list_like(list, *static_cast<Value*>(items));
  require(list.rank() == items.rank(), "an item of shape ", items->shape, " does not suit a list of ", list->shape);
  for (int64_t axis = 1; axis < std::ssize(list->shape); ++axis) {
    if (list.dim(axis).known() && list.dim(axis) != 0) continue;
    const Term none = list.ints({0});
    list = list.then(Pad{{axis}}, {none.concat(0, {list.size(axis).binary(Equal, 0).select(items.size(axis), none)})});
  }
  return list;
}

void lower_reserve(Lowering& op) { op.set_output_bits(zeros(op.sizes_input(1), op.term(0))); }

void lower_empty(Lowering& op) { op.set_output_bits(zeros(op.term(0).ints({0}), op.term(0))); }

void lower_from_tensor(Lowering& op) { op.set_output_bits(op.input(0)); }

void lower_stack(Lowering& op) { op.set_output(list_input(op)); }

void lower_get(Lowering& op) { op.set_output(list_input(op).gather(0, op.term(1))); }

void lower_length(Lowering& op) { op.set_output(list_input(op).size(0).squeeze({0})); }

void lower_set_item(Lowering& op) {
  const Term item = op.term(2).unsqueeze({0});
  op.set_output_bits(suiting(list_input(op), item).then(ScatterNd{}, {op.term(1).reshape({1, 1}), item}));
}

void lower_push_back(Lowering& op) {
  const Term item = op.term(1).unsqueeze({0});
  op.set_output_bits(suiting(list_input(op), item).concat(0, {item}));
}

void lower_resize(Lowering& op) {
  const Term list = list_input(op);
  op.set_output_bits(list.then(Pad{{0}}, {list.ints({0}).concat(0, {op.sizes_input(1) - list.size(0)})}));
}

constexpr OperatorRule kRules[] = {
    {"FlexEmptyTensorList", lower_empty},
    {"FlexTensorListFromTensor", lower_from_tensor},
    {"FlexTensorListGather", lower_get},
    {"FlexTensorListGetItem", lower_get},
    {"FlexTensorListLength", lower_length},
    {"FlexTensorListPushBack", lower_push_back},
    {"FlexTensorListReserve", lower_reserve},
    {"FlexTensorListResize", lower_resize},
    {"FlexTensorListSetItem", lower_set_item, "the items have one shape, and the list does not grow"},
    {"FlexTensorListStack", lower_stack},
};

}  // namespace

Term blank_list_like(Term list, const TensorInfo& other) {
  require(other.rank() > 0, "a list cannot be a scalar");
  if (list.rank() == other.rank()) return list.cast(other.type);
  const Term shape = list.size(0).concat(0, {list.ints(Ints(other.rank() - 1, 0))});
  return Term(list.graph(), scalar(list.graph(), other.type, 0)).expand(shape);
}

OperatorRules tensor_list_rules() { return kRules; }

}  // namespace ferrule::tflite
