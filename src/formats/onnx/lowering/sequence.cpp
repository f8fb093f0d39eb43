#include "formats/onnx/operators.h"
#include "formats/onnx/sequences.h"

namespace ferrule::onnx {
namespace {

Binding sequence_input(Lowering& node) {
  Binding sequence = node.binding(0);
  require(sequence.is_sequence(), "input 0 is not a sequence");
  return sequence;
}

/// For the operators whose output need not be a tensor.
template <Binding (*kLower)(Lowering&)>
Term lower_to_binding(Lowering& node) {
  node.set_output(0, kLower(node));
  return {};
}

Binding sequence_empty(Lowering& node) { return list_of(node.data_type("dtype", DataType::Float32)); }

Binding sequence_construct(Lowering& node) {
  Values items;
  for (size_t k = 0; k < node.input_count(); ++k) items.push_back(node.input(k));
  return list_of(node.input(0).type(), std::move(items));
}

Binding sequence_insert(Lowering& node) {
  return with_item(sequence_input(node), node.input(1), node.optional_input(2));
}

Binding sequence_erase(Lowering& node) {
  return without_item(sequence_input(node), node.has_input(1) ? node.input(1) : node.ints({-1}));
}

Binding split_to_sequence(Lowering& node) {
  const Term x = node.input(0);
  const int64_t axis = x.axis(node.integer("axis", 0));
  const bool keep_axis = node.flag("keepdims", true) || node.has_input(1);
  Term lengths = node.has_input(1) ? node.input(1).cast(DataType::Int64) : node.ints({1}).expand(x.size(axis));
  if (lengths.rank() == 0) {
    const Term starts = ((x.size(axis) + lengths - 1.0) / lengths).range() * lengths;
    lengths = (x.size(axis) - starts).binary(BinaryKind::Min, lengths);
  }
  require(lengths.rank() == 1, "lengths of shape ", lengths->shape, " are not a vector");
  return onnx::split_to_sequence(x, axis, lengths, keep_axis);
}

Term lower_sequence_at(Lowering& node) { return item_at(sequence_input(node), node.input(1)); }

Term lower_sequence_length(Lowering& node) { return sequence_length(node.graph, sequence_input(node)).squeeze({0}); }

Term lower_concat_from_sequence(Lowering& node) {
  return concat_items(node.graph, sequence_input(node), node.integer("axis"), node.flag("new_axis"));
}

Binding optional(Lowering& node) {
  node.ignore("type");  // Nothing can be taken from an empty optional.
  return node.binding(0);
}

Binding optional_get_element(Lowering& node) {
  require(node.has_input(0), "the optional is empty");
  return node.binding(0);
}

Term lower_optional_has_element(Lowering& node) {
  node.ignore_input(0);
  return node.scalar(DataType::Bool, node.has_input(0) ? 1 : 0);
}

constexpr Operator kOperators[] = {
    {"ConcatFromSequence", lower_concat_from_sequence},
    {"Optional", lower_to_binding<optional>, "an output of the model cannot be empty"},
    {"OptionalGetElement", lower_to_binding<optional_get_element>},
    {"OptionalHasElement", lower_optional_has_element},
    {"SequenceAt", lower_sequence_at},
    {"SequenceConstruct", lower_to_binding<sequence_construct>},
    {"SequenceEmpty", lower_to_binding<sequence_empty>},
    {"SequenceErase", lower_to_binding<sequence_erase>},
    {"SequenceInsert", lower_to_binding<sequence_insert>},
    {"SequenceLength", lower_sequence_length},
    {"SplitToSequence", lower_to_binding<split_to_sequence>},
};

}  // namespace

std::span<const Operator> sequence_operators() { return kOperators; }

}  // namespace ferrule::onnx
