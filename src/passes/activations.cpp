#include <array>
#include <cmath>
#include <numbers>

#include "ops/compose.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

using enum BinaryKind;
using enum UnaryKind;

/// Enough for the cubic in GELU, however it is spelled.
constexpr int kMaxPolynomialDepth = 6;

/// The coefficients of 1, x, x² and x³.
using Cubic = std::array<double, 4>;

std::optional<Cubic> times(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

/// `value` as a polynomial in `x`, if it is one.
std::optional<Cubic> as_cubic(const Value* value, const Value* x, int depth = kMaxPolynomialDepth) {
  if (value == x) return Cubic{0, 1};
  if (depth == 0) return std::nullopt;
  if (const auto step = affine_step(value)) {
    auto result = as_cubic(step->x, x, depth - 1);
    if (!result) return std::nullopt;
    for (double& coefficient : *result) coefficient *= step->scale;
    result->front() += step->offset;
    return result;
  }
  if (is_binary(value, Pow) && operand(value) == x && scalar_value(operand(value, 1)) == 3.0) return Cubic{0, 0, 0, 1};
  if (!is_binary(value, Add) && !is_binary(value, Mul)) return std::nullopt;
  auto a = as_cubic(operand(value, 0), x, depth - 1);
  const auto b = a ? as_cubic(operand(value, 1), x, depth - 1) : std::nullopt;
  if (!b) return std::nullopt;
  if (is_binary(value, Mul)) return times(*a, *b);
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

/// `x * gate` is `factor * kind(slope * x)`.
struct Gated {
  UnaryKind kind;
  double factor;
  double slope = 1;
};

std::optional<Gated> match_gate(const Value* x, Value* gate) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const auto [curve, scale, offset] = affine_source(gate);
  const auto* op = produced_by<Unary>(curve);
  if (!op || !is_read_once(gate) || !is_read_once(curve) || !is_all_float32(*curve->producer)) return std::nullopt;
  const std::optional<Cubic> argument = as_cubic(operand(curve), x);
  if (!argument) return std::nullopt;
  const auto [constant, slope, square, cube] = *argument;
  if (square != 0 || slope == 0) return std::nullopt;

  if (op->kind == Tanh && constant == 0 && offset == scale && is_about(slope, sqrt2 * inv_sqrtpi) &&
      is_about(cube / slope, 0.044715)) {
    return Gated{GeluTanh, 2 * scale};
  }
  if (cube != 0) return std::nullopt;
  if (op->kind == Erf && constant == 0 && offset == scale && is_about(slope, 1 / sqrt2)) return Gated{Gelu, 2 * scale};
  if (offset != 0) return std::nullopt;
  if (op->kind == Sigmoid && constant == 0) return Gated{Silu, scale / slope, slope};
  if (op->kind == HardSigmoid && is_about(op->alpha * slope, 1.0 / 6) &&
      is_about(op->alpha * constant + op->beta, 0.5)) {
    return Gated{HardSwish, scale};
  }
  if (*op == Unary{Clamp, 0, 6} && slope == 1 && constant == 3) return Gated{HardSwish, 6 * scale};
  return std::nullopt;
}

Value* scaled(Graph& graph, Value* x, double factor) { return is_about(factor, 1) ? x : binary(graph, Mul, x, factor); }

/// Whether a scalar multiplies `value` next. A pattern is matched there, so that it takes the scalar in.
bool is_scaled_next(const Value* value) {
  const std::optional<Affine> step = is_read_once(value) ? affine_step(value->sole_reader()->output()) : std::nullopt;
  return step && step->offset == 0;
}

/// The `k` for which `value` is `k * min(x, 0)`, if there is one.
std::optional<double> negative_part(Value* value, const Value* x) {
  const auto [part, scale, offset] = scaled_source(value);
  if (is_relu(part) && as_cubic(operand(part), x) == Cubic{0, -1}) return -scale;
  if (is_unary(part, Clamp) && *produced_by<Unary>(part) == Unary{Clamp, -kInfinity, 0} && operand(part) == x) {
    return scale;
  }
  if (is_binary(part, Sub) && operand(part) == x && is_unary(operand(part, 1), Abs) && operand(operand(part, 1)) == x) {
    return 2 * scale;
  }
  return std::nullopt;
}

Value* leaky_relu(Graph& graph, Value* x, double slope) {
  return graph.add(Unary{LeakyRelu, static_cast<float>(slope)}, {x});
}

/// relu(x) + `term`, where `term` is `sign * slopes * min(x, 0)`.
Value* match_two_sides(Graph& graph, Value* positive, Value* term, double sign) {
  if (!is_relu(positive)) return nullptr;
  Value* x = operand(positive);
  if (x->type != DataType::Float32) return nullptr;
  if (const auto slope = negative_part(term, x)) return leaky_relu(graph, x, sign * *slope);
  const Affine outer = scaled_source(term);
  for (const auto [slopes, part] : operand_orders(outer.x, Mul)) {
    const std::optional<double> factor = is_constant(slopes) ? negative_part(part, x) : std::nullopt;
    if (!factor || slopes->type != DataType::Float32) continue;
    return binary(graph, PRelu, x, binary(graph, Mul, slopes, sign * outer.scale * *factor));
  }
  return nullptr;
}

/// Select(x < 0, slopes * x, x), or the same with the comparison turned round.
Value* match_selected_sides(Graph& graph, const Node& select) {
  const Value* condition = select.input(0);
  if (!is_binary(condition, Less) && !is_binary(condition, LessEqual)) return nullptr;
  const bool if_negative = scalar_value(operand(condition, 1)) == 0.0;
  if (!if_negative && scalar_value(operand(condition, 0)) != 0.0) return nullptr;
  Value* x = operand(condition, if_negative ? 0 : 1);
  if (x->type != DataType::Float32 || select.input(if_negative ? 2 : 1) != x) return nullptr;
  for (const auto [slopes, other] : operand_orders(select.input(if_negative ? 1 : 2), Mul)) {
    if (other == x && is_constant(slopes)) return binary(graph, PRelu, x, slopes);
  }
  return nullptr;
}

}  // namespace

Value* simplify_binary(Graph& graph, Node& node) {
  const Value* result = node.output();
  if (!node.as<Binary>() || !is_all_float32(node)) return nullptr;
  const BinaryKind kind = node.as<Binary>()->kind;
  const size_t side = (kind == Min || kind == Max) && scalar_value(node.input(0)) ? 1 : 0;
  Value* x = node.input(side);
  const std::optional<double> number = scalar_value(node.input(1 - side));
  if (!number || std::isnan(*number) || x->rank() != result->rank()) return nullptr;
  if (kind == Min) return graph.add(Unary{Clamp, -kInfinity, static_cast<float>(*number)}, {x});
  if (kind == Max) return graph.add(Unary{Clamp, static_cast<float>(*number), kInfinity}, {x});
  if (kind == PRelu) return leaky_relu(graph, x, *number);
  return kind == Pow && *number == 2 ? binary(graph, Mul, x, x) : nullptr;
}

Value* recognize_gated_activation(Graph& graph, Node& node) {
  if (kind_of(node.op) != OpKind::Elementwise || !is_all_float32(node) || is_scaled_next(node.output())) return nullptr;
  const Affine outer = scaled_source(node.output());
  if (outer.x != node.output() && !is_read_once(outer.x)) return nullptr;
  for (const auto [signal, gate] : operand_orders(outer.x, Mul)) {
    for (const Affine& inner : {Affine{signal}, scaled_source(signal)}) {
      if (inner.x->type != DataType::Float32 || inner.x->rank() != node.output()->rank()) continue;
      const std::optional<Gated> gated = match_gate(inner.x, gate);
      if (!gated) continue;
      const double scale = outer.scale * inner.scale;
      Value* y = unary(graph, gated->kind, scaled(graph, inner.x, gated->slope));
      // A sixth is inexact, and is judged as the exporter wrote it.
      return is_about(gated->factor * scale / 6, 1.0 / 6) ? y : scaled(graph, y, gated->factor * scale);
    }
  }
  return nullptr;
}

Value* recognize_hard_sigmoid(Graph& graph, Node& node) {
  if (kind_of(node.op) != OpKind::Elementwise || !is_all_float32(node)) return nullptr;
  const auto [clamped, scale, offset] = scaled_source(node.output());
  const auto* clamp = produced_by<Unary>(clamped);
  if (!is_unary(clamped, Clamp) || clamp->alpha != 0 || !is_about(scale, 1 / static_cast<double>(clamp->beta))) {
    return nullptr;
  }
  if (scale <= 0 || (clamped != node.output() && !is_read_once(clamped))) return nullptr;
  const Affine line = is_read_once(operand(clamped)) ? affine_source(operand(clamped)) : Affine{operand(clamped)};
  const bool is_lone_clamp = clamped == node.output() && line.x == operand(clamped);
  if (is_lone_clamp || line.x->type != DataType::Float32) return nullptr;
  const auto over_height = [&](double number) { return static_cast<float>(number / clamp->beta); };
  return graph.add(Unary{HardSigmoid, over_height(line.scale), over_height(line.offset)}, {line.x});
}

Value* recognize_prelu(Graph& graph, Node& node) {
  const Value* result = node.output();
  if (result->type != DataType::Float32) return nullptr;
  Value* found = node.as<Select>() ? match_selected_sides(graph, node) : nullptr;
  if (is_binary(result, Sub)) found = match_two_sides(graph, node.input(0), node.input(1), -1);
  for (const auto [positive, term] : operand_orders(result, Add)) {
    if (!found) found = match_two_sides(graph, positive, term, 1);
  }
  for (const auto [x, other] : operand_orders(result, Max)) {
    const std::optional<Affine> step = affine_step(other);
    if (step && step->x == x && step->offset == 0 && step->scale > 0 && step->scale <= 1) {
      found = leaky_relu(graph, x, step->scale);
    }
  }
  return found && found->rank() == result->rank() ? found : nullptr;
}

}  // namespace ferrule::passes
