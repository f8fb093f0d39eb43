#pragma once

#include <unordered_map>

#include "base/function_ref.h"
#include "formats/onnx/scope.h"
#include "ops/control_flow.h"
#include "ops/term.h"

// Building the nested graphs of If and Loop.
namespace ferrule::onnx {

/// A body in the making. ONNX lets a body read any value around it; here each such value becomes an input.
class BodyBuilder {
 public:
  Graph& graph() const { return *graph_; }

  /// What stands in the body for a value of the graph around it. A constant stays one, so weights are packed once.
  Term capture(Value* outer);
  Binding capture(Binding outer);
  /// A scope to lower `proto` in, with all that it reads from `outer` captured.
  Scope enter(Scope& outer, const GraphProto& proto);
  /// The values to pass to the node, for the inputs that `capture` added.
  const Values& captures() const { return captures_; }

  Body finish(const Values& outputs);

 private:
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Values captures_;
  std::unordered_map<const Value*, Value*> stand_ins_;
};

/// Lowers a body into the graph of `outer` itself.
Bindings lower_in_place(Scope& outer, const GraphProto& proto, const Bindings& inputs);

/// What one trip of a loop gives; or the whole loop, with the last carried values and the stacks of the scanned ones.
struct LoopValues {
  Bindings carried;
  std::vector<Term> scanned;
  /// Whether another trip follows. If null, one does.
  Term again;
};

/// A carried value has another rank after a trip than before it, and one body cannot suit both.
class RankChanges : public Error {
 public:
  using Error::Error;
};

/// Adds the nodes of one trip to `body`. It may be called several times, as it turns out which sizes change.
using BuildTrip = FunctionRef<LoopValues(BodyBuilder& body, Term trip, const Bindings& carried)>;

/// Adds a Loop. The `limit` on the trips and the `condition` for the first may be null.
LoopValues build_loop(Graph& graph, Term limit, Term condition, const Bindings& initial, BuildTrip build_trip);
/// The same for exactly `trips` trips, a vector of one element. Shape rules then know how long the stacks are.
LoopValues build_counted_loop(Term trips, const Bindings& initial, BuildTrip build_trip);

/// The value of a binding that must be a tensor.
Term tensor_of(Graph& graph, const Binding& binding);

}  // namespace ferrule::onnx
