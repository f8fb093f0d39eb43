#include "backends/cpu/half_activations.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ferrule/ops/elementwise.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/resize.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/product.h"
#include "ops/reduction.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::cpu {
namespace {

/// Its result has the type of what it moves.
bool moves(const Node& node) {
  return (is_view(node.op) && kind_of(node.op) != OpKind::Elementwise) || node.as<Concat>() || node.as<Pad>();
}

/// The inputs that hold activations.
std::span<Value* const> activations_of(const Node& node) {
  return std::span(node.inputs).first(node.as<Concat>() || node.as<Binary>() ? node.inputs.size() : 1);
}

/// Whether its results are about as large as its inputs, at most.
bool is_tame(const Node& node) {
  using enum UnaryKind;
  using enum BinaryKind;
  constexpr UnaryKind kActivations[] = {Clamp, LeakyRelu, Sigmoid,  HardSigmoid, HardSwish,
                                        Silu,  Gelu,      GeluTanh, Tanh,        Elu};
  constexpr BinaryKind kJoins[] = {Add, Sub, Mul, Min, Max, PRelu};
  if (const auto* op = node.as<Unary>()) return std::ranges::count(kActivations, op->kind) > 0;
  if (const auto* op = node.as<Binary>())
    return std::ranges::count(kJoins, op->kind) > 0 && node.input(0) != node.input(1);
  return node.as<Pool>() || node.as<Resize>();
}

bool takes_halves(const Node& node, const Backend& cpu) {
  if (node.outputs.size() != 1 || node.output()->type != DataType::Float32) return false;
  if (moves(node)) return !node.as<Pad>() || cpu.refusal(node).empty();
  if (node.as<Conv>()) {
    const Value* weights = node.input(kWeights);
    if (!weights->data || !is_float(weights->type.data_type()) || node.output()->rank() > 4) return false;
  }
  const bool averages = node.as<Reduce>() && node.as<Reduce>()->kind == ReduceKind::Mean;
  return (node.as<Conv>() || is_tame(node) || averages) && cpu.refusal(node).empty();
}

/// Those that float16 holds to its full precision, so that the node has operands of one type.
void narrow_constants(Graph& graph, Node& node) {
  const auto is_normal = [](double x) { return x == 0 || (std::abs(x) >= 0x1p-14 && std::abs(x) < 0x1p15); };
  for (size_t k = 0; k < node.inputs.size(); ++k) {
    const Tensor constant = node.input(k)->data;
    if (!constant || constant.type() != DataType::Float32 || !std::ranges::all_of(reals(constant), is_normal)) continue;
    graph.redirect({&node, k}, graph.constant(converted(constant, DataType::Float16)));
  }
}

}  // namespace

void keep_activations_in_float16(Graph& graph, const Backend& cpu) {
  const std::vector<Node*> nodes = graph.nodes();
  std::vector<bool> takes(nodes.size());
  for (const Node* node : nodes) takes[node->id] = takes_halves(*node, cpu);
  std::vector<bool> is_half(graph.value_count());
  const auto is_taken = [&](const Use& use) {
    return use.node && takes[use.node->id] && use.index < activations_of(*use.node).size();
  };
  for (const Node* node : nodes) {
    const Value* result = node->output();
    is_half[result->id] =
        takes[node->id] && !node->as<Reduce>() && !result->data && std::ranges::all_of(result->uses, is_taken);
  }

  // Only a convolution starts a run of float16, and a node that moves elements cannot end one.
  bool has_changed = true;
  const auto is_narrow = [&](const Value* value) -> bool { return is_half[value->id]; };
  const auto widen = [&](const Value* value) {
    has_changed |= is_half[value->id];
    is_half[value->id] = false;
  };
  const auto settle = [&](const Node* node) {
    if (!takes[node->id] || node->as<Conv>()) return;
    const std::span<Value* const> inputs = activations_of(*node);
    if (moves(*node) ? !std::ranges::all_of(inputs, is_narrow) : std::ranges::none_of(inputs, is_narrow))
      widen(node->output());
    if (is_narrow(node->output())) return;
    for (const Value* input : inputs) {
      // An activation fuses with its convolution only if both have one type.
      if (moves(*node) || (kind_of(node->op) == OpKind::Elementwise && input->sole_reader())) widen(input);
    }
  };
  while (std::exchange(has_changed, false)) {
    std::ranges::for_each(nodes, settle);
    std::for_each(nodes.rbegin(), nodes.rend(), settle);
  }
  for (const Node* node : nodes) {
    if (is_narrow(node->output())) node->output()->type = DataType::Float16;
  }
  for (Node* node : nodes) {
    if (node->as<Binary>() && node->output()->type == DataType::Float16 && takes[node->id])
      narrow_constants(graph, *node);
  }
  graph.tidy();
}

}  // namespace ferrule::cpu
