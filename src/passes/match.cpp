#include "passes/match.h"

#include <algorithm>
#include <cmath>

#include "base/half.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/movement.h"
#include "graph/evaluate.h"
#include "ops/convolution.h"

namespace ferrule::passes {
namespace {

/// No exporter spells a constant in more steps, and the limit keeps a sweep linear.
constexpr int kMaxAffineSteps = 4;

Affine follow_affine_steps(Value* value, bool with_offsets) {
  Affine total{value};
  for (int count = 0; count < kMaxAffineSteps && (count == 0 || is_read_once(total.x)); ++count) {
    const std::optional<Affine> step = affine_step(total.x);
    if (!step || (step->offset != 0 && !with_offsets)) break;
    total = {step->x, total.scale * step->scale, total.scale * step->offset + total.offset};
  }
  return total;
}

}  // namespace

bool is_unary(const Value* value, UnaryKind kind) {
  const auto* op = produced_by<Unary>(value);
  return op && op->kind == kind;
}

bool is_relu(const Value* value) { return produced_by<Unary>(value) && *produced_by<Unary>(value) == kRelu; }

bool is_binary(const Value* value, BinaryKind kind) {
  const auto* op = produced_by<Binary>(value);
  return op && op->kind == kind;
}

bool is_reshaped(const Value* value) {
  return value->producer && kind_of(value->producer->op) == OpKind::Reshaping && keeps_type(*value->producer);
}

bool keeps_type(const Node& node) {
  return node.input(0) && node.input(0)->type == node.output()->type && is_uniform(node.output()->type);
}

bool is_all_float32(const Node& node) {
  const auto is_float32 = [](const Value* value) { return !value || value->type == DataType::Float32; };
  return std::ranges::all_of(node.inputs, is_float32) && std::ranges::all_of(node.outputs, is_float32);
}

bool is_product(const Node& node) { return node.as<Conv>() || node.as<ConvTranspose>() || node.as<MatMul>(); }

bool is_plain_view(const Node& node) {
  return kind_of(node.op) == OpKind::Reshaping || node.as<Transpose>() || node.as<Slice>();
}

std::vector<Operands> operand_orders(const Value* value, BinaryKind kind) {
  if (!is_binary(value, kind)) return {};
  return {{operand(value, 0), operand(value, 1)}, {operand(value, 1), operand(value, 0)}};
}

bool fits_into(const Dims& from, const Dims& to) {
  const auto fits = [](Dim size, Dim target) { return size == 1 || (target != 1 && !conflict(size, target)); };
  return from.size() <= to.size() && std::equal(from.begin(), from.end(), to.end() - from.size(), fits);
}

Value* widened_from(const Value* value) {
  if (!produced_by<Cast>(value) || value->type != DataType::Float32) return nullptr;
  const ElementType& type = operand(value)->type;
  return type.quantization() || type == DataType::Float16 || type == DataType::BFloat16 ? operand(value) : nullptr;
}

bool is_constant(const Value* value) {
  const Value* narrow = widened_from(value);
  return value->data || (narrow && narrow->data);
}

Tensor without_repeats(Tensor constant) {
  for (size_t axis = 0; axis < constant.rank(); ++axis) {
    if (constant.shape()[axis] > 1 && constant.strides()[axis] == 0) constant = constant.slice(axis, 0, 1);
  }
  return constant;
}

std::optional<double> uniform_value(const Value* value) {
  if (!value || !value->data || !is_uniform(value->type)) return std::nullopt;
  const Tensor stored = without_repeats(value->data);
  return stored.size() == 1 ? std::optional(reals(stored)[0]) : std::nullopt;
}

std::optional<double> scalar_value(const Value* value) {
  return value && value->data && value->data.size() == 1 ? uniform_value(value) : std::nullopt;
}

std::optional<Reals> per_channel_values(Value* constant, const Value* x) {
  if (!is_constant(constant) || x->rank() == 0 || constant->rank() > x->rank()) return std::nullopt;
  const Dim channels = x->shape.back();
  if (!channels.known() || channels == 0) return std::nullopt;
  if (const auto value = scalar_value(constant)) return Reals(channels.number(), *value);
  if (constant->rank() == 0 || constant->shape.back() != channels || product(constant->shape) != channels) {
    return std::nullopt;
  }
  return reals(fold(constant));
}

bool is_about(double number, double ideal) {
  constexpr double kSixDigits = 5e-6;
  const auto is_near = [&](double target) { return std::abs(number / target - 1) <= kSixDigits; };
  const auto as_half = [](double x) -> double { return float16_to_float(to_float16(x)); };
  return is_near(ideal) || is_near(as_half(ideal)) || is_near(1 / as_half(1 / ideal));
}

std::optional<Affine> affine_step(const Value* value) {
  if (!value->producer || kind_of(value->producer->op) != OpKind::Elementwise || !is_all_float32(*value->producer)) {
    return std::nullopt;
  }
  if (is_unary(value, UnaryKind::Neg)) return Affine{operand(value), -1};
  const auto* op = produced_by<Binary>(value);
  if (!op) return std::nullopt;
  for (const size_t side : {0, 1}) {
    Value* x = operand(value, side);
    const std::optional<double> number = scalar_value(operand(value, 1 - side));
    if (!number || !std::isfinite(*number) || x->rank() != value->rank()) continue;
    if (op->kind == BinaryKind::Add) return Affine{x, 1, *number};
    if (op->kind == BinaryKind::Sub) return side == 0 ? Affine{x, 1, -*number} : Affine{x, -1, *number};
    if (op->kind == BinaryKind::Mul) return Affine{x, *number};
    if (op->kind == BinaryKind::Div && side == 0 && *number != 0) return Affine{x, 1 / *number};
  }
  return std::nullopt;
}

Affine affine_source(Value* value) { return follow_affine_steps(value, true); }
Affine scaled_source(Value* value) { return follow_affine_steps(value, false); }

}  // namespace ferrule::passes
