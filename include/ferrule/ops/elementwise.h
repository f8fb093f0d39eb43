#pragma once

#include <limits>

#include "ferrule/ops/op.h"

namespace ferrule {

// clang-format off
FERRULE_ENUM(UnaryKind,
             Abs, Neg, Sign, Ceil, Floor, Round, Sqrt, Rsqrt, Reciprocal, Exp, Log, Erf,
             Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
             Clamp, LeakyRelu, Elu, Sigmoid, Softplus, HardSigmoid, HardSwish, Silu, Gelu, GeluTanh,
             Not, IsNan,
             Linear, ScaledTanh, Softsign, ThresholdedRelu)

FERRULE_ENUM(BinaryKind,
             Add, Sub, Mul, Div, FloorDiv, Mod, Remainder, Pow, Min, Max, SquaredDifference, Atan2, PRelu,
             And, Or, Xor, ShiftLeft, ShiftRight,
             Equal, NotEqual, Less, LessEqual)
// clang-format on

/// A function of each element. `Round` takes ties to even, and `Not` is bitwise on integers. With parameters:
/// `Clamp` is min(max(x, alpha), beta), `LeakyRelu` and `Elu` scale their negative side by alpha, and `HardSigmoid` is
/// alpha * x + beta clamped to [0, 1]. The last four serve recurrent cells: `Linear` is alpha * x + beta, `ScaledTanh`
/// is alpha * tanh(beta * x), and `ThresholdedRelu` is x where that exceeds alpha.
struct Unary {
  UnaryKind kind{};
  float alpha = 0;
  float beta = 0;
  static constexpr OpKind kKind = OpKind::Elementwise;
  FERRULE_OP(Unary, kind, alpha, beta);

  double apply(double x) const;
};

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr Unary kRelu{UnaryKind::Clamp, 0, kInfinity};

/// A function of two broadcast tensors. Integer `Div` truncates, and integers divided by zero give 0. `Mod` has the
/// sign of the divisor and `Remainder` that of the dividend. `Min` and `Max` pass NaN on. Comparisons give bool.
struct Binary {
  BinaryKind kind{};
  static constexpr OpKind kKind = OpKind::Elementwise;
  FERRULE_OP(Binary, kind);

  bool compares() const { return kind >= BinaryKind::Equal; }
  double apply(double a, double b) const;
};

/// Inputs: a bool condition, the values where it holds, the values where it does not. All three broadcast.
struct Select {
  static constexpr OpKind kKind = OpKind::Elementwise;
  FERRULE_OP(Select);
};

/// Keeps the values and changes the type, as `copy` does. To or from a quantised type, this is (de)quantisation.
struct Cast {
  ElementType to;
  static constexpr OpKind kKind = OpKind::Elementwise;
  FERRULE_OP(Cast, to);
};

/// Keeps the bits and changes the type to another of the same width. It attaches and drops quantisation.
struct Reinterpret {
  ElementType to;
  static constexpr OpKind kKind = OpKind::Elementwise;
  FERRULE_OP(Reinterpret, to);
  Tensor view(std::span<const Tensor> inputs, const Shape& result) const;
};

}  // namespace ferrule
