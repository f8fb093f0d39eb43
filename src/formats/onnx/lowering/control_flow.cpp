#include <algorithm>

#include "base/scoped_value.h"
#include "formats/onnx/bodies.h"
#include "formats/onnx/lowering/shared.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/sequences.h"
#include "graph/evaluate.h"
#include "tensor/elements.h"

namespace ferrule::onnx {
namespace {

Bindings inputs_from(Lowering& node, size_t first) {
  Bindings inputs;
  for (size_t k = first; k < node.input_count(); ++k) inputs.push_back(node.binding(k));
  return inputs;
}

Term set_outputs(Lowering& node, const Bindings& outputs) {
  for (size_t k = 0; k < outputs.size(); ++k) node.set_output(k, outputs[k]);
  return {};
}

/// The carried values, and then the scanned ones.
Bindings as_bindings(LoopValues values) {
  for (const Term stack : values.scanned) values.carried.push_back(Binding::of(stack));
  return std::move(values.carried);
}

/// The other way round, for the outputs of a body.
LoopValues as_loop_values(Graph& graph, std::span<const Binding> outputs, size_t carried) {
  require(outputs.size() >= carried, "the body does not give all ", carried, " carried values");
  LoopValues values{{outputs.begin(), outputs.begin() + static_cast<ptrdiff_t>(carried)}};
  for (const Binding& output : outputs.subspan(carried)) values.scanned.push_back(tensor_of(graph, output));
  return values;
}

/// A branch need only make sense for the inputs that take it. None, and the `failure`, if it makes sense for none.
std::optional<Bindings> lower_branch(Scope scope, const GraphProto& branch, std::string& failure) {
  try {
    return scope.lower(branch, {});
  } catch (const Refusal&) {
    throw;
  } catch (const NeedsInputs&) {
    throw;
  } catch (const Error& error) {
    failure = error.what();
    return std::nullopt;
  }
}

/// Outputs like those of the `other` branch, from a node that fails any run which reaches it.
Bindings failing_like(Bindings other, Graph& graph, const std::string& failure) {
  for (Binding& binding : other) {
    for (Value*& value : binding.values) {
      TensorSpec spec{value->type, sizes_or_free(value->shape)};
      for (int64_t& size : spec.shape) size = std::max<int64_t>(size, 1);  // A step with no results is skipped.
      const CustomOp op{"Fail", [spec](auto&&...) { return std::vector{spec}; },
                        [failure](auto&&...) { fail(failure); }};
      value = graph.add(Custom{{std::make_shared<CustomOp>(op)}}, {});
    }
  }
  return other;
}

/// Gives an output of the two branches the same form.
void reconcile(Graph& first_graph, Binding& first, Graph& second_graph, Binding& second) {
  if (first.kind == second.kind && first.kind != Binding::Kind::Packed && first.values.size() == second.values.size()) {
    return;
  }
  if (!first.is_sequence() || !second.is_sequence()) {
    throw NeedsInputs("an optional output is empty in one branch only, so the condition must be known ahead of a run");
  }
  const Dims shape = common_item_shape(first, second);
  first = packed(first_graph, first, shape);
  second = packed(second_graph, second, shape);
}

Term lower_if(Lowering& node) {
  const Term condition = node.input(0);
  const std::array branches{&node.body("then_branch"), &node.body("else_branch")};
  if (const Tensor known = try_fold(condition); known && known.size() == 1) {
    return set_outputs(node, lower_in_place(node.scope, *branches[integers(known)[0] != 0 ? 0 : 1], {}));
  }

  std::array<BodyBuilder, 2> bodies;
  std::array<std::optional<Bindings>, 2> lowered;
  std::string failure;
  for (size_t b = 0; b < 2; ++b) {
    for (const GraphProto* branch : branches) bodies[b].enter(node.scope, *branch);  // Both take the same inputs.
    lowered[b] = lower_branch(bodies[b].enter(node.scope, *branches[b]), *branches[b], failure);
  }
  if (!lowered[0] && !lowered[1]) fail(failure);
  std::array<Bindings, 2> results;
  for (size_t b = 0; b < 2; ++b) {
    results[b] = lowered[b] ? *lowered[b] : failing_like(*lowered[1 - b], bodies[b].graph(), failure);
  }
  require(results[0].size() == results[1].size(), "the branches differ in their number of outputs");
  std::array<Values, 2> outputs;
  for (size_t k = 0; k < results[0].size(); ++k) {
    reconcile(bodies[0].graph(), results[0][k], bodies[1].graph(), results[1][k]);
    for (size_t b = 0; b < 2; ++b) std::ranges::copy(results[b][k].values, std::back_inserter(outputs[b]));
  }
  if (outputs[0].empty()) return set_outputs(node, results[0]);

  const Term first =
      condition.then(If{bodies[0].finish(outputs[0]), bodies[1].finish(outputs[1])}, bodies[0].captures());
  size_t next = 0;
  for (Binding& result : results[0]) {
    for (Value*& value : result.values) value = first.sibling(next++);
  }
  return set_outputs(node, results[0]);
}

/// A Loop node, from some trip on.
struct LoopLowering {
  Lowering& node;
  const GraphProto& proto = node.body("body");
  Term limit = node.optional_input(0);
  Term condition = node.optional_input(1);
  Bindings carried = inputs_from(node, 2);
  /// The trips that have been lowered ahead of the loop, and what each scanned.
  std::vector<std::vector<Term>> peeled = {};

  LoopValues one_trip(Term number, Bindings inputs, FunctionRef<Bindings(const Bindings&)> lower_body) const {
    // These two are scalars by the standard, but vectors to some exporters.
    const auto as_declared = [&](Term value, size_t index) {
      return Binding::of(value.with_rank(proto.inputs[index].shape ? proto.inputs[index].shape->size() : 0));
    };
    inputs.insert(inputs.begin(), {as_declared(number + static_cast<double>(peeled.size()), 0),
                                   as_declared(number.scalar(1).cast(DataType::Bool), 1)});
    const Bindings outputs = lower_body(inputs);
    LoopValues values = as_loop_values(number.graph(), std::span(outputs).subspan(1), carried.size());
    values.again = tensor_of(number.graph(), outputs[0]);
    return values;
  }

  LoopValues remaining_trips() const {
    const auto build = [&] {
      return build_loop(
          node.graph, limit, condition, carried, [&](BodyBuilder& body, Term trip, const Bindings& inputs) {
            return one_trip(trip, inputs,
                            [&](const Bindings& all) { return body.enter(node.scope, proto).lower(proto, all); });
          });
    };
    bool& presumes = node.scope.import().presumes_one_item;
    try {
      return build();
    } catch (const NeedsInputs&) {
      // No input can tell a size that follows from the trip's number.
      if (presumes) throw;
      const ScopedValue presuming(presumes, true);
      return build();
    }
  }

  /// Lowers the next trip by itself. False if there is none.
  bool peel() {
    const auto known = [](Term value) {
      return integers(require_constant(value, "the trips of a loop that changes a rank"));
    };
    if ((limit && known(limit) <= Ints{0}) || (condition && known(condition) == Ints{0})) return false;
    LoopValues values = one_trip(node.scalar(DataType::Int64, 0), carried,
                                 [&](const Bindings& all) { return lower_in_place(node.scope, proto, all); });
    carried = std::move(values.carried);
    condition = values.again;
    if (limit) limit = limit - 1.0;
    peeled.push_back(std::move(values.scanned));
    return true;
  }

  Bindings outputs() {
    LoopValues values;
    // The trips that change a rank are spelled out, until the ranks settle.
    for (bool is_pending = true; is_pending;) {
      try {
        values = remaining_trips();
        is_pending = false;
      } catch (const RankChanges&) {
        is_pending = peel();
        values = {carried};
      }
    }
    for (size_t k = 0; !peeled.empty() && k < peeled[0].size(); ++k) {
      Values parts;
      for (const std::vector<Term>& trip : peeled) parts.push_back(trip[k].unsqueeze({0}));
      if (k == values.scanned.size()) values.scanned.emplace_back();
      Term& stack = values.scanned[k];
      if (stack) parts.push_back(stack.reshape(stack.size(0).concat(0, {peeled[0][k].sizes()})));
      stack = Term(node.graph, parts[0]).concat(0, {parts.begin() + 1, parts.end()});
    }
    return as_bindings(std::move(values));
  }
};

Term lower_loop(Lowering& node) {
  LoopLowering loop{node};
  require(loop.proto.inputs.size() >= 2 && !loop.proto.outputs.empty(),
          "the body lacks the trip's number or the condition");
  return set_outputs(node, loop.outputs());
}

/// The axes and directions of a Scan's inputs or outputs. A list that is left out stands for zeros.
struct ScanOrder {
  Ints axes;
  Ints directions;

  int64_t axis(size_t k) const { return k < axes.size() ? axes[k] : 0; }
  bool is_backwards(size_t k) const { return k < directions.size() && directions[k] != 0; }
};

/// `inputs` are the initial states, and then the `scanned` tensors.
LoopValues scan(Scope& scope, const GraphProto& proto, Bindings inputs, size_t scanned, const ScanOrder& order) {
  const size_t states = inputs.size() - scanned;
  std::vector<Term> sources;
  for (size_t k = 0; k < scanned; ++k) {
    const Term source = tensor_of(scope.graph(), inputs[states + k]);
    sources.push_back(order.is_backwards(k) ? reversed(source, order.axis(k)) : source);
    require(!conflict(source.dim(order.axis(k)), sources[0].dim(order.axis(0))), "the scanned inputs differ in length");
  }
  inputs.resize(states);
  return build_counted_loop(
      sources[0].size(order.axis(0)), inputs, [&](BodyBuilder& body, Term trip, Bindings arguments) {
        for (size_t k = 0; k < scanned; ++k) {
          arguments.push_back(Binding::of(body.capture(sources[k]).gather(order.axis(k), trip)));
        }
        return as_loop_values(body.graph(), body.enter(scope, proto).lower(proto, arguments), states);
      });
}

/// In opset 8, every input and output has a batch axis in front.
Term lower_batched_scan(Lowering& node, const GraphProto& proto, size_t scanned) {
  const Bindings batches = inputs_from(node, 1);
  const ScanOrder order{.directions = node.integers("directions")};
  return set_outputs(
      node,
      as_bindings(build_counted_loop(node.input(1).size(0), {}, [&](BodyBuilder& body, Term trip, const Bindings&) {
        Bindings inputs;
        for (const Binding& batch : batches)
          inputs.push_back(Binding::of(body.capture(tensor_of(node.graph, batch)).gather(0, trip)));
        Scope scope = body.enter(node.scope, proto);
        return as_loop_values(body.graph(), as_bindings(scan(scope, proto, inputs, scanned, order)), 0);
      })));
}

Term lower_scan(Lowering& node) {
  const GraphProto& proto = node.body("body");
  const int64_t scanned = node.integer("num_scan_inputs");
  const int64_t operands = static_cast<int64_t>(node.input_count()) - (node.opset < 9 ? 1 : 0);
  require(scanned > 0 && scanned <= operands, "it cannot scan ", scanned, " of ", operands, " inputs");
  if (node.opset < 9) return lower_batched_scan(node, proto, scanned);

  LoopValues results = scan(node.scope, proto, inputs_from(node, 0), scanned,
                            {node.integers("scan_input_axes"), node.integers("scan_input_directions")});
  const ScanOrder order{node.integers("scan_output_axes"), node.integers("scan_output_directions")};
  for (size_t k = 0; k < results.scanned.size(); ++k) {
    Term& stack = results.scanned[k];
    stack = (order.is_backwards(k) ? reversed(stack, 0) : stack).move_axis(0, order.axis(k));
  }
  return set_outputs(node, as_bindings(std::move(results)));
}

Term lower_sequence_map(Lowering& node) {
  const GraphProto& proto = node.body("body");
  const Bindings inputs = inputs_from(node, 0);
  require(!inputs.empty() && inputs[0].is_sequence(), "input 0 is not a sequence");
  Bindings empty_results;
  for (const ValueInfoProto& output : proto.outputs) empty_results.push_back(list_of(data_type(output.type_code)));

  const auto build_trip = [&](BodyBuilder& body, Term trip, Bindings results) {
    Bindings arguments;
    for (const Binding& input : inputs) {
      const Binding captured = body.capture(input);
      arguments.push_back(input.is_sequence() ? Binding::of(item_at(captured, trip)) : captured);
    }
    const Bindings items = body.enter(node.scope, proto).lower(proto, arguments);
    for (size_t k = 0; k < items.size(); ++k) results[k] = with_item(results[k], tensor_of(body.graph(), items[k]), {});
    return LoopValues{std::move(results)};
  };
  return set_outputs(node,
                     build_counted_loop(sequence_length(node.graph, inputs[0]), empty_results, build_trip).carried);
}

constexpr Operator kOperators[] = {
    {"If", lower_if},
    {"Loop", lower_loop, "a carried value changes its rank only in trips that are known to happen"},
    {"Scan", lower_scan, "no sequence_lens"},
    {"SequenceMap", lower_sequence_map},
};

}  // namespace

std::span<const Operator> control_flow_operators() { return kOperators; }

}  // namespace ferrule::onnx
