#include <cmath>
#include <numbers>

#include "base/fail.h"
#include "passes/gradients/backward.h"

namespace ferrule::gradients {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

Term one_minus(Term x) { return x.scalar(1) - x; }
Term negated(Term x) { return x.unary(UnaryKind::Neg); }
Term less(Term a, Term b) { return a.binary(BinaryKind::Less, b); }
Term is_negative(Term x) { return less(x, x.scalar(0)); }
Term only_where(Term condition, Term dy) { return condition.select(dy, dy.scalar(0)); }

Term only_between(double lowest, double highest, Term x, Term dy) {
  if (std::isfinite(lowest)) dy = only_where(less(x.scalar(lowest), x), dy);
  return std::isfinite(highest) ? only_where(less(x, x.scalar(highest)), dy) : dy;
}

/// The slope of x * sigmoid(u), from the sigmoid and x times the slope of u.
Term gated_slope(Term gate, Term inner) { return gate * (inner * one_minus(gate) + 1.0); }

/// Where a rule can, it reads the result and not the argument, which a product that it is fused with never stores.
Term unary_gradient(const Unary& op, Term x, Term y, Term dy) {
  using enum UnaryKind;
  switch (op.kind) {
    case Abs: return dy * x.unary(Sign);
    case Neg: return negated(dy);
    case Sqrt: return dy * 0.5 / y;
    case Rsqrt: return dy * -0.5 * y * y * y;
    case Reciprocal: return negated(dy) * y * y;
    case Exp: return dy * y;
    case Log: return dy / x;
    case Erf: return dy * negated(x * x).unary(Exp) * (2 * inv_sqrtpi);
    case Sin: return dy * x.unary(Cos);
    case Cos: return negated(dy) * x.unary(Sin);
    case Tan: return dy * (y * y + 1.0);
    case Asin: return dy * one_minus(x * x).unary(Rsqrt);
    case Acos: return negated(dy) * one_minus(x * x).unary(Rsqrt);
    case Atan: return dy / (x * x + 1.0);
    case Sinh: return dy * x.unary(Cosh);
    case Cosh: return dy * x.unary(Sinh);
    case Tanh: return dy * one_minus(y * y);
    case Asinh: return dy * (x * x + 1.0).unary(Rsqrt);
    case Acosh: return dy * (x * x - 1.0).unary(Rsqrt);
    case Atanh: return dy / one_minus(x * x);
    case Clamp: return only_between(op.alpha, op.beta, y, dy);
    case LeakyRelu: return less(x.scalar(0), op.alpha > 0 ? y : x).select(dy, dy * op.alpha);
    case Elu: return is_negative(x).select(dy * (y + op.alpha), dy);
    case Sigmoid: return dy * y * one_minus(y);
    case Softplus: return dy * x.unary(Sigmoid);
    case HardSigmoid: return only_between(0, 1, y, dy * op.alpha);
    case HardSwish: return less(x, x.scalar(3)).select(only_between(-3, HUGE_VAL, x, dy * (x / 3 + 0.5)), dy);
    case Silu: return dy * gated_slope(x.unary(Sigmoid), x);
    case Gelu:
      return dy * (((x / sqrt2).unary(Erf) + 1.0) * 0.5 + x * (x * x * -0.5).unary(Exp) * (inv_sqrtpi / sqrt2));
    case GeluTanh: {
      const Term scaled = x * (2 * sqrt2 * inv_sqrtpi);
      const Term bend = x * x * 0.044715;
      return dy * gated_slope((scaled * (bend + 1.0)).unary(Sigmoid), scaled * (bend * 3 + 1.0));
    }
    case Linear: return dy * op.alpha;
    case ScaledTanh: return dy * one_minus((x * op.beta).unary(Tanh).binary(BinaryKind::Pow, 2)) * (op.alpha * op.beta);
    case Softsign: return dy / (x.unary(Abs) + 1.0).binary(BinaryKind::Pow, 2);
    case ThresholdedRelu: return less(x.scalar(op.alpha), x).select(dy, dy.scalar(0));
    case Sign:
    case Ceil:
    case Floor:
    case Round:
    case Not:
    case IsNan: break;
  }
  return zeros_like(x);
}

void unary(Backward& back) {
  back.give(0, [&] { return unary_gradient(back.op<Unary>(), back.input(0), back.y, back.dy); });
}

/// With respect to `a` if `first`, else to `b`.
Term binary_gradient(BinaryKind kind, bool first, Term a, Term b, Term y, Term dy) {
  using enum BinaryKind;
  switch (kind) {
    case Add: return dy;
    case Sub: return first ? dy : negated(dy);
    case Mul: return dy * (first ? b : a);
    case Div: return first ? dy / b : negated(dy) * y / b;
    case FloorDiv: return zeros_like(y);
    case Mod:
    case Remainder: return first ? dy : dy * ((y - a) / b).unary(UnaryKind::Round);
    case Pow: {
      // The formulas give NaN at zero, where the slope is zero.
      const Term power = b.cast(a.type());
      if (first) return only_where(power.binary(NotEqual, 0), dy * power * a.binary(Pow, power - 1.0));
      return only_where(a.binary(NotEqual, 0), dy * y * a.unary(UnaryKind::Log));
    }
    case Min:
    case Max: return only_where(y.binary(first ? Equal : NotEqual, a), dy);
    case SquaredDifference: return dy * (a - b) * (first ? 2 : -2);
    case Atan2: return dy * (first ? b : negated(a)) / (a * a + b * b);
    case PRelu: return first ? is_negative(a).select(dy * b, dy) : dy * a.binary(Min, 0);
    default: fail(kind, " has no gradient");
  }
}

void binary(Backward& back) {
  for (const size_t k : {0, 1}) {
    back.give_broadcast(k, [&] {
      return binary_gradient(back.op<Binary>().kind, k == 0, back.input(0), back.input(1), back.y, back.dy);
    });
  }
}

void select(Backward& back) {
  back.give_broadcast(1, [&] { return only_where(back.input(0), back.dy); });
  back.give_broadcast(2, [&] { return back.input(0).select(back.dy.scalar(0), back.dy); });
}

/// `give` converts the gradient to the input's type.
void cast(Backward& back) {
  back.give(0, [&] { return back.dy; });
}

constexpr Rule kRules[] = {{"Unary", unary}, {"Binary", binary}, {"Select", select}, {"Cast", cast}};

}  // namespace

Rules elementwise_rules() { return kRules; }

}  // namespace ferrule::gradients
