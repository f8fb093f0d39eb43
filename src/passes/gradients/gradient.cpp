// Reverse mode: a sweep forwards finds what varies with the sources, and a sweep backwards applies each node's rule.

#include "passes/gradients/gradient.h"

#include <algorithm>

#include "base/fail.h"
#include "ferrule/ops/quantization.h"
#include "ferrule/ops/reshaping.h"
#include "graph/unsupported.h"
#include "passes/gradients/backward.h"
#include "tensor/types.h"

namespace ferrule {
namespace gradients {
namespace {

const Rule* find_rule(const Node& node) {
  for (const auto family : {elementwise_rules, indexing_rules, movement_rules, product_rules, reduction_rules}) {
    const Rules rules = family();
    const auto found = std::ranges::find(rules, node.op.name(), &Rule::name);
    if (found != rules.end()) return &*found;
  }
  return nullptr;
}

/// Sizes, positions and truth values have no gradient. But integers that encode real numbers must not pass for those,
/// or the gradient would silently be zero.
bool passes_variation(const Node& node, const Value* input, const Value* output) {
  if (node.as<ShapeOf>() || output->type == DataType::Bool) return false;
  return is_real(output->type) || !is_real(input->type) || node.as<Quantize>() || node.as<DynamicQuantize>() ||
         node.as<Reinterpret>();
}

/// By the values' ids.
std::vector<bool> find_varying(const Graph& graph, const Values& sources) {
  std::vector<bool> varies(graph.value_count());
  for (const Value* source : sources) varies[source->id] = true;
  for (const Node* node : graph.nodes()) {
    for (const Value* output : node->outputs) {
      const auto passes = [&](const Value* x) { return x && varies[x->id] && passes_variation(*node, x, output); };
      if (std::ranges::any_of(node->inputs, passes)) varies[output->id] = true;
    }
  }
  return varies;
}

/// The nodes between the sources and the result, from the last to the first.
std::vector<const Node*> find_path(const Graph& graph, const Value* result, const std::vector<bool>& varies) {
  std::vector<bool> reached(varies.size());
  reached[result->id] = true;
  std::vector<const Node*> path;
  const std::vector<Node*> nodes = graph.nodes();
  std::for_each(nodes.rbegin(), nodes.rend(), [&](const Node* node) {
    if (std::ranges::none_of(node->outputs, [&](const Value* y) { return reached[y->id] && varies[y->id]; })) return;
    path.push_back(node);
    for (const Value* input : node->inputs) {
      if (input) reached[input->id] = true;
    }
  });
  return path;
}

void require_rules(const std::vector<const Node*>& path) {
  Unsupported unsupported;
  std::for_each(path.rbegin(), path.rend(), [&](const Node* node) {
    if (!find_rule(*node)) unsupported.add(node->name, node->op.name(), "it has no gradient rule");
  });
  unsupported.throw_if_any("be differentiated");
}

}  // namespace
}  // namespace gradients

Values gradient(Graph& graph, Value* result, Value* seed, const Values& sources) {
  using namespace gradients;
  const std::vector<bool> varies = find_varying(graph, sources);
  const std::vector<const Node*> path = find_path(graph, result, varies);
  require_rules(path);

  Values sums(varies.size());
  sums[result->id] = seed;
  for (const Node* node : path) {
    if (!sums[node->output()->id]) continue;
    graph.name_next_nodes(node->name.ends_with("'") ? node->name : node->name + "'");
    Backward back(graph, *node, varies, sums);
    try {
      find_rule(*node)->apply(back);
    } catch (const NeedsInputs&) {
      throw;
    } catch (const Error& error) {
      fail(describe(*node), ": ", error.what());
    }
  }
  Values results;
  for (Value* source : sources) results.push_back(sums[source->id] ? sums[source->id] : zeros_like({graph, source}));
  return results;
}

}  // namespace ferrule
