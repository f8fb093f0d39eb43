#include "formats/onnx/linear_attention_loop.h"

#include "ferrule/ops/reshaping.h"
#include "ops/linear_attention.h"

namespace ferrule::onnx {

LinearAttentionResults linear_attention_loop(Graph& graph, const Values& inputs, bool gives_states) {
  using enum LinearAttention::Input;
  const auto input = [&](size_t k) { return Term(graph, k < inputs.size() ? inputs[k] : nullptr); };
  const auto build_trip = [&](BodyBuilder& body, Term trip, const Bindings& carried) {
    const auto row = [&](size_t k) { return body.capture(input(k)).gather(2, trip.unsqueeze({0})); };
    Term state = tensor_of(body.graph(), carried[0]);
    if (input(kDecay)) state = state * row(kDecay).move_axis(2, 3);
    const Term key = row(kKeys);
    const Term change = input(kRate) ? row(kRate) * (row(kValues) - key.matmul(state)) : row(kValues);
    state = state + key.move_axis(2, 3) * change;
    // The heads that share a state count as further rows.
    const Term read = row(kQueries).flatten(1, 3).unflatten(1, {key.dim(1).number(), -1}).matmul(state);
    LoopValues results{{Binding::of(state)}, {read.flatten(1, 3)}};
    if (gives_states) results.scanned.push_back(state);
    return results;
  };
  const Term tokens = input(kKeys).size(2);
  const LoopValues loop = build_counted_loop(tokens, {Binding::of(input(kState))}, build_trip);
  // With no tokens, a loop cannot tell the free sizes of what it would have stacked.
  const auto stack = [&](size_t k, Term item) {
    return loop.scanned[k].then(Reshape{.zero_copies = false}, {tokens.concat(0, {item})});
  };
  const Term state = tensor_of(graph, loop.carried[0]);
  return {stack(0, input(kQueries).sizes(0, 2).concat(0, {input(kValues).size(3)})).move_axis(0, 2), state,
          gives_states ? stack(1, state.sizes()).move_axis(0, 1) : Term()};
}

}  // namespace ferrule::onnx
