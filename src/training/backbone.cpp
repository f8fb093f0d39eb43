#include "training/backbone.h"

#include <algorithm>

#include "base/fail.h"
#include "derive/source.h"
#include "ops/product.h"
#include "ops/replay.h"
#include "ops/term.h"
#include "passes/match.h"
#include "tensor/types.h"

namespace ferrule::training {
namespace {

/// The convolutions and matrix products that have weights, in running order.
std::vector<Node*> layers_of(const Graph& graph) {
  const std::vector<bool> varies = find_dependents(graph, graph.inputs());
  std::vector<Node*> layers = graph.nodes();
  std::erase_if(layers, [&](const Node* node) {
    return !passes::is_product(*node) || !varies[node->input(kInput)->id] || varies[node->input(kWeights)->id];
  });
  return layers;
}

/// What the last layer reads, as [batch, count].
Term features_for(Graph& graph, const Node& last) {
  Term x(graph, last.input(kInput));
  // A product of plain integers has the real numbers a little earlier.
  while (!is_real(x.type()) && x->producer) x = {graph, passes::operand(x)};
  require(is_real(x.type()) && x.rank() >= 2, "the last layer, ", describe(last),
          ", does not read a batch of features");
  graph.name_next_nodes("features");
  x = x.cast(DataType::Float32);
  // A classifier that scores each position averages the scores afterwards, which is the same as averaging here.
  const Dims& scores = last.output()->shape;
  if (product(scores, 1, scores.size() - 1) != 1) x = x.reduce(ReduceKind::Mean, iota(1, x.axis(-1)));
  return x.flatten(1, std::ssize(x->shape));
}

Graph with_output(const Graph& source, Value* output) {
  Graph graph;
  Replay copy(source, graph);
  copy.make_inputs(infos_of(source.inputs()));
  copy.finish({output});
  return graph;
}

}  // namespace

Thawed backbone_of(const Graph& classifier, size_t layers) {
  Graph whole = with_output(classifier, classifier.outputs()[0]);
  const std::vector<Node*> all = layers_of(whole);
  require(!all.empty(), "the model has no convolution or matrix product that a new head could replace");
  const Graph graph = with_output(whole, features_for(whole, *all.back()));

  const std::vector<Node*> kept = layers_of(graph);
  Values weights;
  if (layers > 0 && !kept.empty()) {
    const std::span thawed = std::span(kept).last(std::min(layers, kept.size()));
    for (const Node* layer : thawed) {
      require(is_real(layer->input(kWeights)->type), describe(*layer),
              " quantises its input in each run, so it cannot be trained; only a new head can");
    }
    weights = find_weights(graph, thawed.front()->id);
  }
  return {graph, weights, graph.outputs()};
}

Halves::Halves(const Thawed& backbone, const Shape& example) {
  std::vector<TensorInfo> inputs = infos_of(backbone.graph.inputs());
  inputs[0].shape = Dims(example);
  const Graph graph = replay(backbone.graph, inputs);
  const Values weights(graph.inputs().begin() + 1, graph.inputs().end());
  const std::vector<bool> trains = find_dependents(graph, weights);
  const std::vector<bool> varies = find_dependents(graph, {graph.inputs()[0]});

  Values handed_on;
  const auto hand_on = [&](Value* value) {
    if (!value || value->data || trains[value->id] || !varies[value->id]) return;
    if (Value* narrow = passes::widened_from(value)) value = narrow;
    if (std::ranges::find(handed_on, value) == handed_on.end()) handed_on.push_back(value);
  };
  for (const Node* node : graph.nodes()) {
    if (trains[node->output()->id]) std::ranges::for_each(node->inputs, hand_on);
  }
  hand_on(graph.outputs()[0]);

  Replay first(graph, frozen);
  first.make_inputs({inputs.data(), 1});
  first.finish(handed_on);

  Replay second(graph, rest);
  for (const Value* value : handed_on) {
    Dims shape = value->shape;
    shape.insert(0, 1);
    second.bind(value, Term(rest, second.make_input(value, {value->type, shape})).squeeze({0}));
  }
  for (const Value* weight : weights) second.make_input(weight, *weight);
  second.finish(graph.outputs());
}

}  // namespace ferrule::training
