#pragma once

#include "formats/onnx/binding.h"
#include "ops/term.h"

// ONNX's sequences, as tensors. A sequence stays a List for as long as its length is known, and then costs nothing in
// a run. One that a loop carries, or whose length or positions depend on the run, is Packed.
namespace ferrule::onnx {

Binding list_of(const ElementType& item_type, Values items = {});
inline bool is_empty_list(const Binding& binding) {
  return binding.kind == Binding::Kind::List && binding.values.empty();
}

/// A shape that all the items of both sequences have, with a symbol wherever they may differ. Fails if the ranks do.
Dims common_item_shape(const Binding& a, const Binding& b);
/// `item_shape` must suit the items.
Binding packed(Graph& graph, const Binding& sequence, const Dims& item_shape);

/// An int64 vector of one element.
Term sequence_length(Graph& graph, const Binding& sequence);
/// A position is one integer, and may count from the end.
Term item_at(const Binding& sequence, Term position);
/// A null position stands for the end.
Binding with_item(const Binding& sequence, Term item, Term position);
Binding without_item(const Binding& sequence, Term position);

/// The parts of `x` that have these `lengths` along `axis`. Without `keep_axis` the lengths must be 1.
Binding split_to_sequence(Term x, int64_t axis, Term lengths, bool keep_axis);
/// Joins the items along an axis that they have, or along a new one.
Term concat_items(Graph& graph, const Binding& sequence, int64_t axis, bool new_axis);

}  // namespace ferrule::onnx
