#include <cmath>
#include <limits>

#include "base/function_ref.h"
#include "formats/onnx/narrow_values.h"
#include "formats/onnx/operators.h"
#include "graph/evaluate.h"
#include "ops/strings.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::onnx {
namespace {

using enum UnaryKind;
using enum BinaryKind;

template <UnaryKind kKind>
Term lower_unary(Lowering& node) {
  return node.input(0).unary(kKind);
}

template <BinaryKind kKind>
Term lower_binary(Lowering& node) {
  return node.input(0).binary(kKind, node.input(1));
}

template <BinaryKind kKind>
Term lower_swapped(Lowering& node) {
  return node.input(1).binary(kKind, node.input(0));
}

template <BinaryKind kKind>
Term lower_variadic(Lowering& node) {
  Term result = node.input(0);
  for (size_t k = 1; k < node.input_count(); ++k) result = result.binary(kKind, node.input(k));
  return result;
}

Term lower_mean(Lowering& node) { return lower_variadic<Add>(node) / static_cast<double>(node.input_count()); }

Term lower_mod(Lowering& node) { return node.input(0).binary(node.flag("fmod") ? Remainder : Mod, node.input(1)); }

/// The type in which a formula with several steps keeps the accuracy of `x`.
Term widened(Term x) { return x.type() == DataType::Float64 ? x : x.cast(DataType::Float32); }

/// The rounding of `1 + x` cancels in log(u) / (u - 1): Goldberg, "What every computer scientist should know about
/// floating-point arithmetic", theorem 4.
Term lower_log1p(Lowering& node) {
  const Term x = widened(node.input(0));
  const Term u = x + 1.0;
  const Term is_own_result = u.binary(Equal, 1).binary(Or, x.binary(Equal, kInfinity));
  return is_own_result.select(x, u.unary(Log) * (x / (u - 1.0))).cast(node.input(0).type());
}

/// Near 0, where exp(x) - 1 would cancel, it is 2 t / (1 - t) with t = tanh(x / 2). Nearer still it is x.
Term lower_expm1(Lowering& node) {
  const Term x = widened(node.input(0));
  const Term t = (x * 0.5).unary(Tanh);
  const Term small = x.unary(Abs).binary(Less, 0x1p-60).select(x, t * 2.0 / (t.scalar(1) - t));
  return x.unary(Abs).binary(Less, 1).select(small, x.unary(Exp) - 1.0).cast(node.input(0).type());
}

Term lower_bit_shift(Lowering& node) {
  const auto kind = node.choice<BinaryKind>("direction", {{"LEFT", ShiftLeft}, {"RIGHT", ShiftRight}});
  return node.input(0).binary(kind, node.input(1));
}

Term lower_is_inf(Lowering& node) {
  const Term x = node.input(0);
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  if (negative && positive) return x.unary(Abs).binary(Equal, kInfinity);
  return x.binary(Equal, positive ? kInfinity : negative ? -kInfinity : NAN);
}

Term lower_where(Lowering& node) { return node.input(0).select(node.input(1), node.input(2)); }

/// The bound as a Clamp's parameter, if it is a constant that a float holds exactly.
std::optional<float> clamp_bound(Term bound, float fallback) {
  if (!bound) return fallback;
  const Tensor known = fold(bound);
  if (!known || known.size() != 1) return std::nullopt;
  const double exact = reals(known)[0];
  const bool fits = (is_real(known.type()) || std::fabs(exact) < 0x1p53) && static_cast<float>(exact) == exact;
  return fits ? std::optional(static_cast<float>(exact)) : std::nullopt;
}

Term lower_clip(Lowering& node) {
  Term x = node.input(0);
  constexpr float kLargest = std::numeric_limits<float>::max();
  if (node.opset < 11) return x.then(Unary{Clamp, node.real("min", -kLargest), node.real("max", kLargest)});
  const Term lowest = node.optional_input(1);
  const Term highest = node.optional_input(2);
  const std::optional<float> alpha = clamp_bound(lowest, -kInfinity);
  const std::optional<float> beta = clamp_bound(highest, kInfinity);
  if (alpha && beta) return x.then(Unary{Clamp, *alpha, *beta});
  if (lowest) x = x.binary(Max, lowest.reshape(Ints{}));
  return highest ? x.binary(Min, highest.reshape(Ints{})) : x;
}

Term lower_equal(Lowering& node) { return any_equal(node.input(0), node.input(1)); }

/// To `narrow` if that is set, and else to the type that `wide` gives.
Term cast(Lowering& node, const NarrowType* narrow, FunctionRef<ElementType()> wide) {
  using enum NarrowRounding::Way;
  const NarrowRounding rounding{
      node.flag("saturate", true),
      node.choice<NarrowRounding::Way>("round_mode", {{"up", Up}, {"down", Down}, {"nearest", Nearest}})};
  if (!narrow) return any_cast(node.input(0), wide());
  node.set_output(0, narrowed(node.input(0), *narrow, rounding));
  return {};
}

Term lower_cast(Lowering& node) {
  return cast(node, find_narrow_type(node.integer("to")), [&]() -> ElementType { return node.data_type("to"); });
}

Term lower_cast_like(Lowering& node) {
  return cast(node, node.binding(1).narrow, [&] { return node.input(1).type(); });
}

Term lower_bit_cast(Lowering& node) { return node.input(0).then(Reinterpret{node.data_type("to")}); }

constexpr Operator kOperators[] = {
    {"Abs", lower_unary<Abs>},
    {"Acos", lower_unary<Acos>},
    {"Acosh", lower_unary<Acosh>},
    {"Add", lower_binary<Add>},
    {"And", lower_binary<And>},
    {"Asin", lower_unary<Asin>},
    {"Asinh", lower_unary<Asinh>},
    {"Atan", lower_unary<Atan>},
    {"Atanh", lower_unary<Atanh>},
    {"BitCast", lower_bit_cast},
    {"BitShift", lower_bit_shift},
    {"BitwiseAnd", lower_binary<And>},
    {"BitwiseNot", lower_unary<Not>},
    {"BitwiseOr", lower_binary<Or>},
    {"BitwiseXor", lower_binary<Xor>},
    {"Cast", lower_cast},
    {"CastLike", lower_cast_like},
    {"Ceil", lower_unary<Ceil>},
    {"Clip", lower_clip},
    {"Cos", lower_unary<Cos>},
    {"Cosh", lower_unary<Cosh>},
    {"Div", lower_binary<Div>},
    {"Equal", lower_equal},
    {"Erf", lower_unary<Erf>},
    {"Exp", lower_unary<Exp>},
    {"Expm1", lower_expm1},
    {"Floor", lower_unary<Floor>},
    {"Greater", lower_swapped<Less>},
    {"GreaterOrEqual", lower_swapped<LessEqual>},
    {"IsInf", lower_is_inf},
    {"IsNaN", lower_unary<IsNan>},
    {"Less", lower_binary<Less>},
    {"LessOrEqual", lower_binary<LessEqual>},
    {"Log", lower_unary<Log>},
    {"Log1p", lower_log1p},
    {"Max", lower_variadic<Max>},
    {"Mean", lower_mean},
    {"Min", lower_variadic<Min>},
    {"Mod", lower_mod},
    {"Mul", lower_binary<Mul>},
    {"Neg", lower_unary<Neg>},
    {"Not", lower_unary<Not>},
    {"Or", lower_binary<Or>},
    {"Pow", lower_binary<Pow>},
    {"Reciprocal", lower_unary<Reciprocal>},
    {"Round", lower_unary<Round>},
    {"Sign", lower_unary<Sign>},
    {"Sin", lower_unary<Sin>},
    {"Sinh", lower_unary<Sinh>},
    {"Sqrt", lower_unary<Sqrt>},
    {"Sub", lower_binary<Sub>},
    {"Sum", lower_variadic<Add>},
    {"Tan", lower_unary<Tan>},
    {"Where", lower_where},
    {"Xor", lower_binary<Xor>},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kOperators; }

}  // namespace ferrule::onnx
