#include "training/weights.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "derive/source.h"
#include "ferrule/ops/indexing.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "ferrule/ops/quantization.h"
#include "graph/evaluate.h"
#include "ops/compose.h"
#include "ops/product.h"
#include "ops/replay.h"
#include "passes/gradients/gradient.h"
#include "passes/match.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::training {
namespace {

/// What exporters add to hide a score is at least this large.
constexpr double kMaskMagnitude = 1e4;

/// The stored constant that a value comes from, or the earliest one on the way that holds real numbers. Following the
/// first operand of a batch norm's arithmetic leads to its scale and its bias, and not to its statistics.
Value* weight_behind(Value* value) {
  while (const Node* node = value->producer) {
    if (node->as<Dequantize>() || node->as<Reinterpret>()) break;
    if (!is_view(node->op) && !node->as<Cast>() && !node->as<Binary>()) return nullptr;
    value = node->input(0);
  }
  return is_real(value->type) && all_known(value->shape) ? value : nullptr;
}

/// Whether a constant at this input is a learnt one as a rule, and not a scalar of a formula, a mask or a table of
/// angles.
bool is_learnt(const Node& node, size_t index, Value* weight) {
  if (passes::is_product(node) || node.as<Normalize>()) return true;
  if (node.as<Gather>()) return index == 0;
  if (product(weight->shape) == 1) return false;
  const auto is_modest = [](double number) { return std::fabs(number) < kMaskMagnitude; };
  if (node.as<Concat>() || node.as<Expand>() || passes::is_binary(node.output(), BinaryKind::Add)) {
    return std::ranges::all_of(reals(fold(weight)), is_modest);
  }
  const bool scales =
      passes::is_binary(node.output(), BinaryKind::Mul) || passes::is_binary(node.output(), BinaryKind::PRelu);
  return scales && std::ranges::count(weight->shape, product(weight->shape)) == 1;
}

}  // namespace

Values find_weights(const Graph& graph, size_t first_node) {
  const std::vector<bool> varies = find_dependents(graph, graph.inputs());
  std::set<std::string> names;
  for (const Value* input : graph.inputs()) names.insert(input->name);
  std::vector<bool> seen(graph.value_count());
  Values weights;
  for (const Node* node : graph.nodes()) {
    for (size_t k = 0; varies[node->output()->id] && k < node->inputs.size(); ++k) {
      Value* weight = node->input(k) && !varies[node->input(k)->id] ? weight_behind(node->input(k)) : nullptr;
      if (!weight || seen[weight->id] || !is_learnt(*node, k, weight)) continue;
      seen[weight->id] = true;
      if (weight->name.empty()) weight->name = text(node->name, ".", k);
      while (!names.insert(weight->name).second) weight->name += '_';
      if (node->id >= first_node) weights.push_back(weight);
    }
  }
  return weights;
}

Value* find_constant(const Graph& graph, std::string_view name) {
  const Values weights = find_weights(graph);
  if (const auto found = std::ranges::find(weights, name, &Value::name); found != weights.end()) return *found;
  for (const Node* node : graph.nodes()) {
    for (Value* input : node->inputs) {
      if (name.empty() || !input || input->name != name) continue;
      require(is_real(input->type), "'", name, "' is ", input->type, ", which has no gradient");
      require(bool(fold(input)), "'", name, "' is not a constant");
      return input;
    }
  }
  constexpr size_t kMostListed = 8;
  std::vector<std::string> names;
  for (const Value* weight : weights) names.push_back(weight->name);
  names.resize(std::min(names.size(), kMostListed));
  if (names.size() < weights.size()) names.emplace_back("...");
  fail("there is no weight '", name, "'; the weights are ", names);
}

Thawed::Thawed(const Graph& source, const Values& weights, const Values& outputs, const Values& varying) {
  Replay copy(source, graph);
  copy.make_inputs(infos_of(source.inputs()));
  Values sources = copy(varying);
  for (Value* weight : weights) {
    require(std::ranges::count(weights, weight) == 1, "'", weight->name, "' is named twice");
    initial.push_back(fold(weight));
    sources.push_back(copy.make_input(weight, {DataType::Float32, weight->shape}));
    copy.bind(weight, cast(graph, sources.back(), widened_type(weight->type)));
  }
  copy.finish(outputs);
  compute_in_floats(graph, sources);
}

Values Thawed::weights() const { return {graph.inputs().end() - std::ssize(initial), graph.inputs().end()}; }

Graph freeze(const Graph& graph, std::span<const Tensor> weights, std::span<const TensorInfo> inputs) {
  const std::span<Value* const> all = graph.inputs();
  Graph frozen;
  Replay copy(graph, frozen);
  for (size_t k = 0; k + weights.size() < all.size(); ++k) {
    copy.bind(all[k], cast(frozen, copy.make_input(all[k], inputs.empty() ? *all[k] : inputs[k]), all[k]->type));
  }
  for (size_t k = 0; k < weights.size(); ++k) {
    const Value* input = all.last(weights.size())[k];
    copy.bind(input, frozen.constant(converted(weights[k], DataType::Float32), input->name));
  }
  copy.finish(graph.outputs());
  return frozen;
}

}  // namespace ferrule::training
