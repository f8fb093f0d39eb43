#include "quantize/int8/placement.h"

#include <algorithm>

#include "ferrule/ops/indexing.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/movement.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/product.h"
#include "ops/reduction.h"
#include "ops/resize.h"
#include "passes/match.h"

namespace ferrule::quantizer {
namespace {

bool is_activation(UnaryKind kind) {
  using enum UnaryKind;
  constexpr UnaryKind kKinds[] = {LeakyRelu,   Elu,       Sigmoid, Tanh, Softplus,
                                  HardSigmoid, HardSwish, Silu,    Gelu, GeluTanh};
  return std::ranges::count(kKinds, kind) > 0;
}

/// For a node that is no layer.
bool has_integer_form(const Node& node) {
  if (node.output()->type != DataType::Float32) return false;
  if (const auto* op = node.as<Unary>(); op && is_activation(op->kind)) return true;
  if (const auto* op = node.as<Binary>()) return op->kind == BinaryKind::Add || op->kind == BinaryKind::Mul;
  if (const auto* op = node.as<Reduce>()) return op->kind == ReduceKind::Mean;
  return only_moves(node) || node.as<Pool>() || node.as<Resize>();
}

}  // namespace

bool is_layer(const Node& node) {
  if (!node.as<Conv>() && !node.as<MatMul>()) return false;
  const Value* weights = node.input(kWeights);
  const Value* bias = node.input(kBias);
  return node.output()->type == DataType::Float32 && node.input(kInput)->type == DataType::Float32 &&
         !node.input(kInput)->data && weights->data && weights->data.size() > 0 && (!bias || bias->data) &&
         (node.as<Conv>() || weights->rank() == 2);
}

bool is_embedding(const Node& node) {
  constexpr int64_t kLeastElements = 1 << 16;
  const auto* op = node.as<Gather>();
  if (!op || op->axis != 0 || op->batch_axes != 0 || node.output()->type != DataType::Float32) return false;
  const Tensor& table = node.input(0)->data;
  return table && table.rank() == 2 && table.size() >= kLeastElements;
}

bool only_moves(const Node& node) {
  if (const auto* op = node.as<Pool>()) return op->kind == PoolKind::Max && node.outputs.size() == 1;
  if (const auto* op = node.as<Resize>()) return op->interpolation == Interpolation::Nearest && !op->antialias;
  return passes::is_plain_view(node) || node.as<Concat>() || (node.as<Pad>() && !node.input(2)) ||
         passes::is_unary(node.output(), UnaryKind::Clamp);
}

std::span<Value* const> data_inputs(const Node& node) {
  return std::span(node.inputs).first(node.as<Binary>() || node.as<Concat>() ? node.inputs.size() : 1);
}

Placement::Placement(const Graph& graph, const std::vector<bool>& is_narrow)
    : on_integers(is_narrow), gives_integers(graph.node_count()) {
  const std::vector<Node*> nodes = graph.nodes();
  // Forwards: what can be had as integers at no further cost.
  std::vector<bool> is_at_hand(graph.value_count());
  for (const Node* node : nodes) {
    if (is_narrow[node->id] && node->as<Conv>())
      is_at_hand[node->input(kInput)->id] = is_at_hand[node->output()->id] = true;
  }
  for (const Node* node : nodes) {
    if (is_narrow[node->id] || !has_integer_form(*node)) continue;
    if (std::ranges::all_of(data_inputs(*node), [&](const Value* input) { return is_at_hand[input->id]; }))
      on_integers[node->id] = is_at_hand[node->output()->id] = true;
  }

  // Backwards: what is wanted as integers. A dense layer repays its conversions, and the rest only pass integers on.
  std::vector<bool> is_wanted(graph.value_count());
  for (size_t id = nodes.size(); id-- > 0;) {
    const Node& node = *nodes[id];
    if (!on_integers[id] || node.as<MatMul>() || node.as<Gather>()) continue;
    gives_integers[id] = is_wanted[node.output()->id];
    on_integers[id] = gives_integers[id] || (node.as<Conv>() && node.as<Conv>()->groups == 1);
    if (!on_integers[id]) continue;
    for (const Value* input : data_inputs(node)) is_wanted[input->id] = true;
  }
}

}  // namespace ferrule::quantizer
