#include "runtime/model/growing_states.h"

#include <algorithm>

#include "ferrule/ops/attention.h"
#include "ferrule/ops/movement.h"
#include "passes/rules.h"
#include "runtime/compile/cache_rewriter.h"

namespace ferrule {
namespace {

using enum BinaryKind;

/// Whether two appends leave caches that were equally long so again.
bool grow_alike(const Node& a, const Node& b) {
  if (a.op != b.op) return false;
  return a.as<Concat>() ? a.input(1)->shape[2] == b.input(1)->shape[2]
                        : a.input(UpdateCache::kRoom) == b.input(UpdateCache::kRoom);
}

/// Whether the elements or the shape of one of `ties` goes into `value`.
bool depends_on_states(const Graph& graph, const Value* value, std::span<const Tie> ties) {
  std::vector<bool> depends(graph.value_count());
  for (const Tie& tie : ties) depends[graph.inputs()[tie.input]->id] = true;
  for (const Node* node : graph.nodes()) {
    const bool reads = std::ranges::any_of(node->inputs, [&](const Value* x) { return x && depends[x->id]; });
    for (const Value* output : node->outputs) depends[output->id] = reads;
  }
  return depends[value->id];
}

/// The count of a Concat's new rows, as a number or as the size of an input. Null if it is neither.
Term count_of_rows(Graph& graph, Dim rows) {
  if (rows.known()) return Term(graph, graph.inputs()[0]).ints({rows.number()});
  for (Value* input : graph.inputs()) {
    const auto* axis = std::ranges::find(input->shape, rows);
    if (axis != input->shape.end()) return Term(graph, input).size(axis - input->shape.begin());
  }
  return {};
}

}  // namespace

std::vector<Tie> let_states_grow(Graph& graph, std::span<const Tie> ties) {
  std::vector<Tie> growing;
  std::vector<const Node*> appends;
  for (const Tie& tie : ties) {
    const Node* append = find_append(graph.inputs()[tie.input], graph.outputs()[tie.output]);
    if (!append || (!appends.empty() && !grow_alike(*append, *appends[0]))) continue;
    growing.push_back(tie);
    appends.push_back(append);
  }
  if (growing.empty() || !graph.states.empty()) return {};
  Value* wanted_rows = appends[0]->input(UpdateCache::kRoom);
  if (wanted_rows && depends_on_states(graph, wanted_rows, growing)) return {};

  Graph target;
  Replay copy(graph, target);
  std::vector<TensorInfo> infos = infos_of(graph.inputs());
  for (const Tie& tie : growing) infos[tie.input].shape[2] = Dim::fresh();
  copy.make_inputs(infos);
  const Term change = wanted_rows ? Term(target, copy(wanted_rows)).cast(DataType::Int64).reshape(Ints{1})
                                  : count_of_rows(target, appends[0]->input(1)->shape[2]);
  if (!change) return {};
  const auto after = [&](Term count) { return count.binary(wanted_rows ? Max : Add, change); };
  const auto add_size = [&](std::string name) {
    return Term(target, target.add_input(std::move(name), {DataType::Int64, {Dim::fresh(), 0}})).size(0);
  };
  const Term needed = after(add_size("most rows"));
  const Term present_room = add_size("most room");
  // With a quarter to spare, all the copies add up to five of the last.
  constexpr double kLeastSpareRows = 64;
  const Term room =
      needed.binary(LessEqual, present_room).select(present_room, needed + needed / 4.0 + kLeastSpareRows);

  CacheRewriter caches(copy, target);
  Values ends;
  for (size_t k = 0; k < growing.size(); ++k) {
    const Value* past = graph.inputs()[growing[k].input];
    const Term size = add_size(past->name + " rows");
    const Term start(target, target.add_input(past->name + " length", {DataType::Int64, {1}}));
    const Term end = after(start);
    caches.bind(past, appends[k],
                {{target, target.inputs()[growing[k].input]}, {start, size}, {end, after(size)}, room});
    ends.push_back(end);
  }
  for (const Node* node : graph.nodes()) caches.rewrite(*node);
  Values outputs = copy(graph.outputs());
  for (size_t k = 0; k < growing.size(); ++k) outputs[growing[k].output] = caches.cache_after(appends[k]);
  outputs.insert(outputs.end(), ends.begin(), ends.end());
  target.set_outputs(outputs);
  target.tidy();
  passes::eliminate_common_subexpressions(target);
  target.has_prologue = true;
  graph = std::move(target);
  return growing;
}

}  // namespace ferrule
