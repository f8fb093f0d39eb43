#include "formats/onnx/bodies.h"

#include "formats/onnx/lowering.h"
#include "formats/onnx/sequences.h"
#include "graph/evaluate.h"
#include "ops/compose.h"

namespace ferrule::onnx {
namespace {

using Kind = Binding::Kind;

/// Gives `assumed` a new symbol wherever it differs from `actual`, unless it has a symbol of the loop's own there.
/// `initial` tells those from the symbols that came from outside. Returns whether anything changed.
bool loosen(Dims& assumed, const Dims& actual, const Dims& initial) {
  bool changed = false;
  for (size_t axis = 0; axis < assumed.size(); ++axis) {
    if (assumed[axis] == actual[axis] || assumed[axis] != initial[axis]) continue;
    assumed[axis] = Dim::fresh();
    changed = true;
  }
  return changed;
}

/// What a loop's body assumes of one carried value. It starts as all that is known of the initial value, and loses
/// whatever a trip turns out to change.
class Carried {
 public:
  explicit Carried(Binding initial) : initial_(std::move(initial)) {
    if (initial_.kind == Kind::Tensor) first_shape_ = initial_.values[0]->shape;
    if (initial_.is_sequence() && !is_empty_list(initial_)) first_shape_ = common_item_shape(initial_, initial_);
    shape_ = first_shape_;
  }

  /// `value`, in the form that the loop carries.
  Binding conformed(Graph& graph, const Binding& value) const {
    return value.is_sequence() && shape_ ? packed(graph, value, *shape_) : value;
  }
  Binding initial(Graph& graph) const { return conformed(graph, initial_); }

  Binding add_inputs(Graph& body) const {
    if (!shape_) return initial_;
    if (initial_.kind == Kind::Tensor) return Binding::of(body.add_input({}, {initial_.values[0]->type, *shape_}));
    return {Kind::Packed,
            {body.add_input({}, {initial_.item_type, {Dim::fresh()}}),
             body.add_input({}, {DataType::Int64, {Dim::fresh(), std::ssize(*shape_)}})},
            initial_.item_type,
            *shape_};
  }

  /// Makes room for the value after a trip. Returns whether the body assumed too much.
  bool admit(const Binding& next) {
    if (next.is_sequence() ? !initial_.is_sequence() : next.kind != initial_.kind) {
      refuse("a carried value must stay a tensor, a sequence or an empty optional in every trip");
    }
    if (next.kind == Kind::Nothing || is_empty_list(next)) return false;
    const Dims actual = next.is_sequence() ? common_item_shape(next, next) : next.values[0]->shape;
    if (!shape_) {
      // A symbol of the body means nothing in the next trip.
      first_shape_ = shape_ = actual;
      for (Dim& size : *shape_) size = size.known() ? size : Dim::fresh();
      return true;
    }
    if (actual.size() != shape_->size()) {
      throw RankChanges(text("a carried value changes from shape ", *shape_, " to ", actual));
    }
    return loosen(*shape_, actual, *first_shape_);
  }

 private:
  Binding initial_;
  /// Of the tensor, or of the sequence's items. None while there is neither.
  std::optional<Dims> shape_;
  std::optional<Dims> first_shape_;
};

void append_values(Values& values, const Binding& binding) {
  values.insert(values.end(), binding.values.begin(), binding.values.end());
}

Value* or_true(Graph& graph, Value* condition) { return condition ? condition : scalar(graph, DataType::Bool, 1); }

}  // namespace

Term BodyBuilder::capture(Value* outer) {
  Value*& stand_in = stand_ins_[outer];
  if (!stand_in && try_fold(outer)) stand_in = graph_->constant(outer->data, outer->name);
  if (!stand_in) {
    stand_in = graph_->add_input(outer->name, *outer);
    captures_.push_back(outer);
  }
  return {*graph_, stand_in};
}

Binding BodyBuilder::capture(Binding outer) {
  for (Value*& value : outer.values) value = capture(value);
  return outer;
}

Scope BodyBuilder::enter(Scope& outer, const GraphProto& proto) {
  Scope scope = outer.nested(*graph_);
  for (const std::string_view name : proto.captures) scope.bind(name, capture(outer.lookup(name)));
  return scope;
}

Body BodyBuilder::finish(const Values& outputs) {
  for (Value* output : outputs) graph_->add_output(output);
  graph_->tidy();
  return {graph_};
}

Bindings lower_in_place(Scope& outer, const GraphProto& proto, const Bindings& inputs) {
  Scope scope = outer.nested(outer.graph());
  for (const std::string_view name : proto.captures) scope.bind(name, outer.lookup(name));
  return scope.lower(proto, inputs);
}

LoopValues build_loop(Graph& graph, Term limit, Term condition, const Bindings& initial, BuildTrip build_trip) {
  std::vector<Carried> carried(initial.begin(), initial.end());
  BodyBuilder body;
  LoopValues trip;
  for (bool assumed_too_much = true; assumed_too_much;) {
    body = {};
    const Term number(body.graph(), body.graph().add_input({}, {DataType::Int64}));
    Bindings arguments;
    for (const Carried& value : carried) arguments.push_back(value.add_inputs(body.graph()));
    trip = build_trip(body, number, arguments);
    assumed_too_much = false;
    for (size_t k = 0; k < carried.size(); ++k) assumed_too_much |= carried[k].admit(trip.carried.at(k));
  }

  LoopValues results;
  Values inputs{limit, or_true(graph, condition)};
  Values outputs{or_true(body.graph(), trip.again)};
  for (size_t k = 0; k < carried.size(); ++k) {
    append_values(inputs, results.carried.emplace_back(carried[k].initial(graph)));
    append_values(outputs, carried[k].conformed(body.graph(), trip.carried[k]));
  }
  const int64_t carried_count = std::ssize(outputs) - 1;
  inputs.insert(inputs.end(), body.captures().begin(), body.captures().end());
  outputs.insert(outputs.end(), trip.scanned.begin(), trip.scanned.end());
  if (outputs.size() == 1) return results;

  const Node* loop = graph.add_node(Loop{body.finish(outputs), carried_count}, std::move(inputs));
  size_t next = 0;
  for (Binding& result : results.carried) {
    for (Value*& value : result.values) value = loop->output(next++);
  }
  while (next < loop->outputs.size()) results.scanned.emplace_back(graph, loop->output(next++));
  return results;
}

LoopValues build_counted_loop(Term trips, const Bindings& initial, BuildTrip build_trip) {
  LoopValues results = build_loop(trips.graph(), trips, {}, initial, build_trip);
  for (Term& stack : results.scanned) stack = stack.reshape(trips.concat(0, {stack.sizes(1, INT64_MAX)}));
  return results;
}

Term tensor_of(Graph& graph, const Binding& binding) {
  require(binding.kind == Kind::Tensor, "a body gives a sequence or an optional where a tensor must be");
  return {graph, binding.values[0]};
}

}  // namespace ferrule::onnx
