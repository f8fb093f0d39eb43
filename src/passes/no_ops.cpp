#include <algorithm>

#include "ferrule/ops/movement.h"
#include "ops/pooling.h"
#include "ops/reduction.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

bool is_neutral(BinaryKind kind, size_t side, double number) {
  switch (kind) {
    case BinaryKind::Add: return number == 0;
    case BinaryKind::Sub: return side == 1 && number == 0;
    case BinaryKind::Mul: return number == 1;
    case BinaryKind::Div:
    case BinaryKind::Pow: return side == 1 && number == 1;
    default: return false;
  }
}

bool is_all(const Ints& numbers, int64_t number) { return std::ranges::count(numbers, number) == std::ssize(numbers); }

/// A quantised type saturates by itself, and its range is often that of the activation.
bool clamps_nothing(const Unary& op, const ElementType& type) {
  if (op.kind != UnaryKind::Clamp) return false;
  if (!is_quantized(type) || !is_uniform(type)) return op.alpha == -kInfinity && op.beta == kInfinity;
  const IntegerRange range = range_of(type.data_type());
  const auto stored = [&](float bound) { return quantize(bound, scale_of(type), zero_point_of(type), range); };
  return stored(op.alpha) == range.lowest && stored(op.beta) == range.highest;
}

/// Whether the node changes nothing, given that its result has the type and the shape of its first input.
bool passes_input_on(const Node& node) {
  if (kind_of(node.op) == OpKind::Reshaping || node.as<Cast>() || node.as<Reinterpret>() || node.as<Expand>() ||
      node.as<Tile>() || node.as<Reduce>()) {
    return true;
  }
  if (const auto* slice = node.as<Slice>()) return is_all(slice->steps, 1);
  if (const auto* unary = node.as<Unary>()) return clamps_nothing(*unary, node.output()->type);
  if (node.as<Pad>()) return node.input(1)->data && is_all(integers(node.input(1)->data), 0);
  if (const auto* pool = node.as<Pool>()) {
    const Window& window = pool->window;
    return is_all(pool->kernel, 1) && is_all(window.strides, 1) && is_all(window.pads_begin, 0);
  }
  return false;
}

/// The input that the node's result equals, provided that it has the result's type and shape.
Value* decisive_input(const Node& node) {
  if (const auto* binary = node.as<Binary>()) {
    for (const size_t side : {1, 0}) {
      const std::optional<double> number = uniform_value(node.input(side));
      if (number && is_neutral(binary->kind, side, *number)) return node.input(1 - side);
    }
  }
  if (node.as<Select>()) {
    if (const auto condition = uniform_value(node.input(0))) return node.input(*condition != 0 ? 1 : 2);
  }
  if (node.as<Concat>() && node.inputs.size() == 1) return node.input(0);
  return passes_input_on(node) ? node.input(0) : nullptr;
}

/// Whether every value of one plain type is also one of the other.
bool holds(const ElementType& wide, const ElementType& narrow) {
  if (wide.quantization() || narrow.quantization()) return false;
  const DataType to = wide.data_type();
  const DataType from = narrow.data_type();
  if (from == DataType::Bool) return true;
  if (is_float(from) != is_float(to)) return false;
  return bit_width(to) > bit_width(from) && (is_float(to) || is_unsigned(from) || !is_unsigned(to));
}

}  // namespace

Value* skip_no_op(Graph& /*graph*/, Node& node) {
  Value* input = decisive_input(node);
  return input && input->type == node.output()->type && input->shape == node.output()->shape ? input : nullptr;
}

Value* join_conversions(Graph& graph, Node& node) {
  const Value* middle = node.input(0);
  if (node.as<Reinterpret>() && produced_by<Reinterpret>(middle)) return with_input(graph, node, 0, operand(middle));
  if (node.as<Cast>() && produced_by<Cast>(middle)) {
    const ElementType& first = operand(middle)->type;
    const ElementType& last = node.output()->type;
    // Float32 holds each step of an 8- or 16-bit type well enough to quantise it again.
    const bool requantizes = middle->type == DataType::Float32 && is_quantized(first) && is_quantized(last) &&
                             bit_width(first.data_type()) <= 16;
    if (requantizes || holds(middle->type, first)) return with_input(graph, node, 0, operand(middle));
  }
  if (is_unary(node.output(), UnaryKind::Clamp) && is_unary(middle, UnaryKind::Clamp) && is_all_float32(node) &&
      keeps_type(*middle->producer)) {
    const Unary& inner = *produced_by<Unary>(middle);
    const auto outer = [&](float bound) { return static_cast<float>(node.as<Unary>()->apply(bound)); };
    return graph.add(Unary{UnaryKind::Clamp, outer(inner.alpha), outer(inner.beta)}, {operand(middle)});
  }
  return nullptr;
}

}  // namespace ferrule::passes
