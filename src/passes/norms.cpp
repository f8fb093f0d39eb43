#include <algorithm>

#include "ferrule/ops/normalization.h"
#include "ops/compose.h"
#include "ops/reduction.h"
#include "passes/axis_groups.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

using enum BinaryKind;
using enum UnaryKind;

/// A reduction of `x` over `axes`. Some exporters drop those axes and restore them later, so arithmetic on statistics
/// is followed through reshapes, and only where one meets `x` again is its shape checked.
struct Statistic {
  Value* x = nullptr;
  Ints axes;
  bool operator==(const Statistic&) const = default;

  /// Whether `value` has one element for each row of `x`, and broadcasts along it.
  bool lines_up_as(const Value* value) const {
    if (!x) return false;
    Dims shape = x->shape;
    for (const int64_t axis : axes) shape[axis] = 1;
    return value->shape == shape;
  }
};

/// With no `x` if `value` is something else.
Statistic as_reduction(Value* value, ReduceKind kind) {
  value = before_reshapes(value);
  const auto* op = produced_by<Reduce>(value);
  if (!op || op->kind != kind || !is_all_float32(*value->producer)) return {};
  Statistic result{operand(value), op->axes};
  std::ranges::sort(result.axes);
  return result;
}

Statistic as_mean(Value* value) {
  const auto [reduced, scale, offset] = scaled_source(before_reshapes(value));
  if (scale == 1) return as_reduction(reduced, ReduceKind::Mean);
  const Statistic sum = as_reduction(reduced, ReduceKind::Sum);
  const Dim count = sum.x ? product(permuted_shape(sum.x->shape, sum.axes)) : 0;
  return count.known() && is_about(scale, 1 / static_cast<double>(count.number())) ? sum : Statistic{};
}

Value* root_of_square(const Value* value) {
  return is_binary(value, Mul) && operand(value, 0) == operand(value, 1) ? operand(value) : nullptr;
}

/// The mean that `value` subtracts from the tensor that it is the mean of, if it does.
Statistic subtracted_mean(const Value* value, BinaryKind kind = Sub) {
  if (!is_binary(value, kind)) return {};
  const Statistic mean = as_mean(operand(value, 1));
  return mean.x == operand(value, 0) && mean.lines_up_as(operand(value, 1)) ? mean : Statistic{};
}

/// What a norm divides by.
struct Spread {
  Value* x;
  Normalize op;
  Statistic rows() const { return {x, op.axes}; }
};

/// The mean square of a tensor, or of its distances from its mean.
std::optional<Spread> as_mean_square(Value* value) {
  const auto [square, axes] = as_mean(value);
  Value* root = root_of_square(square);
  const Statistic mean = root ? subtracted_mean(root) : subtracted_mean(square, SquaredDifference);
  if (mean.x && mean.axes == axes) return Spread{mean.x, {axes}};
  return root ? std::optional(Spread{root, {.axes = axes, .center = false}}) : std::nullopt;
}

/// The same, or that less the squared mean, with a floor of 0 against rounding.
std::optional<Spread> as_variance(Value* value) {
  value = before_reshapes(value);
  const Value* difference = is_relu(value) ? operand(value) : value;
  if (!is_binary(difference, Sub)) return as_mean_square(value);
  const std::optional<Spread> square = as_mean_square(operand(difference, 0));
  Value* root = root_of_square(operand(difference, 1));
  if (!square || !root || root->shape != operand(difference, 0)->shape) return std::nullopt;
  const Statistic mean = as_mean(root);
  // Keras takes both means of a tensor that it has centred already.
  const Statistic rows = square->op.center ? subtracted_mean(mean.x) : mean;
  if (rows != square->rows() || mean.axes != rows.axes) return std::nullopt;
  return Spread{rows.x, {rows.axes}};
}

std::optional<Spread> as_variance_with_epsilon(Value* value) {
  const std::optional<Affine> step = affine_step(before_reshapes(value));
  if (!step || step->scale != 1 || step->offset < 0) return as_variance(value);
  std::optional<Spread> spread = as_variance(step->x);
  if (spread) spread->op.epsilon = static_cast<float>(step->offset);
  return spread;
}

bool is_power(const Value* value, UnaryKind kind, double exponent) {
  return is_unary(value, kind) || (is_binary(value, Pow) && scalar_value(operand(value, 1)) == exponent);
}

std::optional<Spread> as_deviation(Value* value) {
  value = before_reshapes(value);
  return is_power(value, Sqrt, 0.5) ? as_variance_with_epsilon(operand(value)) : std::nullopt;
}

std::optional<Spread> as_inverse_deviation(Value* value) {
  const Value* x = before_reshapes(value);
  std::optional<Spread> spread;
  if (is_power(x, Rsqrt, -0.5)) spread = as_variance_with_epsilon(operand(x));
  if (is_power(x, Reciprocal, -1)) spread = as_deviation(operand(x));
  if (is_binary(x, Div) && scalar_value(operand(x)) == 1.0) spread = as_deviation(operand(x, 1));
  return spread && spread->rows().lines_up_as(value) ? spread : std::nullopt;
}

/// An inverse deviation, which some frameworks multiply by the norm's scale before they use it.
struct Factor {
  Spread spread;
  Value* scale = nullptr;
};

std::optional<Factor> as_factor(Value* value) {
  if (const auto spread = as_inverse_deviation(value)) return Factor{*spread};
  for (const auto [inverse, scale] : operand_orders(value, Mul)) {
    const auto spread = is_constant(scale) ? as_inverse_deviation(inverse) : std::nullopt;
    if (spread) return Factor{*spread, scale};
  }
  return std::nullopt;
}

/// Whether `value` is what the norm divides.
bool is_numerator(const Value* value, const Spread& spread) {
  return spread.op.center ? subtracted_mean(value) == spread.rows() : value == spread.x;
}

Value* normalized(Graph& graph, const Factor& factor, Value* bias = nullptr) {
  Value* y = graph.add(factor.spread.op, {factor.spread.x});
  if (factor.scale) y = binary(graph, Mul, y, factor.scale);
  return bias ? binary(graph, Add, y, bias) : y;
}

/// TensorFlow's x * factor + (bias - mean * factor), given the two terms.
Value* match_distributed(Graph& graph, const Value* scaled, const Value* shift) {
  const bool has_bias = is_binary(shift, Sub) && is_constant(operand(shift));
  for (const auto [x, multiplier] : operand_orders(scaled, Mul)) {
    const std::optional<Factor> factor = as_factor(multiplier);
    if (!factor || factor->spread.x != x || !factor->spread.op.center) continue;
    for (const auto [mean, other] : operand_orders(has_bias ? operand(shift, 1) : shift, Mul)) {
      if (other != multiplier || (!has_bias && !is_unary(mean, Neg))) continue;
      const Statistic rows = factor->spread.rows();
      if (as_mean(has_bias ? mean : operand(mean)) != rows || !rows.lines_up_as(mean)) continue;
      return normalized(graph, *factor, has_bias ? operand(shift) : nullptr);
    }
  }
  return nullptr;
}

/// Whether `constant` has a value for each element of a row, as in a layer norm, or for each channel, as in an instance
/// norm. Those are the forms that kernels are written for.
bool is_norm_parameter(const Value* constant, const Value* x, const Ints& axes) {
  if (!is_constant(constant) || constant->rank() > x->rank()) return false;
  const int64_t added = std::ssize(x->shape) - std::ssize(constant->shape);
  Ints along;
  for (int64_t axis = added; axis < std::ssize(x->shape); ++axis) {
    if (constant->shape[axis - added] == 1) continue;
    if (constant->shape[axis - added] != x->shape[axis]) return false;
    along.push_back(axis);
  }
  if (along.empty()) return false;
  const bool per_channel = along.size() == 1 && !contains(axes, along[0]) && along[0] != 0 && !contains(axes, 0) &&
                           axes.size() + 2 == x->rank() && axes.size() > 1;
  return per_channel || along == without_unit_axes(axes, x->shape);
}

}  // namespace

Value* recognize_norm(Graph& graph, Node& node) {
  const Value* result = node.output();
  if (!node.as<Binary>() || !is_all_float32(node)) return nullptr;
  Value* found = nullptr;
  if (const auto spread = is_binary(result, Div) ? as_deviation(node.input(1)) : std::nullopt) {
    if (is_numerator(node.input(0), *spread) && spread->rows().lines_up_as(node.input(1)))
      found = normalized(graph, {*spread});
  }
  for (const auto [numerator, multiplier] : operand_orders(result, Mul)) {
    const std::optional<Factor> factor = as_factor(multiplier);
    if (factor && is_numerator(numerator, factor->spread)) found = normalized(graph, *factor);
  }
  for (const auto [scaled, shift] : operand_orders(result, Add)) {
    if (!found) found = match_distributed(graph, scaled, shift);
  }
  return found && found->rank() == result->rank() ? found : nullptr;
}

Value* recognize_softmax(Graph& graph, Node& node) {
  if (!is_binary(node.output(), Div) || !is_unary(node.input(0), Exp) || !is_all_float32(node)) return nullptr;
  const Value* shifted = operand(node.input(0));
  if (!is_binary(shifted, Sub)) return nullptr;
  const Statistic sum = as_reduction(node.input(1), ReduceKind::Sum);
  const Statistic largest = as_reduction(operand(shifted, 1), ReduceKind::Max);
  if (sum.x != node.input(0) || largest.x != operand(shifted) || sum.axes != largest.axes || sum.axes.size() != 1)
    return nullptr;
  if (!sum.lines_up_as(node.input(1)) || !largest.lines_up_as(operand(shifted, 1))) return nullptr;
  return graph.add(Softmax{sum.axes[0]}, {largest.x});
}

Value* fold_into_norm(Graph& graph, Node& node) {
  if (!node.as<Binary>() || !is_all_float32(node)) return nullptr;
  const bool scales = is_binary(node.output(), Mul);
  for (const auto [y, constant] : operand_orders(node.output(), scales ? Mul : Add)) {
    const auto* op = produced_by<Normalize>(y);
    if (!op || !is_read_once(y) || !keeps_type(*y->producer) || !is_norm_parameter(constant, y, op->axes)) continue;
    const size_t index = scales ? 1 : 2;
    if (y->producer->inputs.size() <= index) return with_input(graph, *y->producer, index, constant);
  }
  return nullptr;
}

}  // namespace ferrule::passes
