#include <cmath>
#include <numbers>

#include "random/generator.h"

namespace ferrule::testing {
namespace {

using enum BinaryKind;
using enum DataType;
using enum UnaryKind;

Term function(Generator& g, Term x) {
  if (x.type() == Bool) return x.unary(Not);
  if (!is_real(x.type())) return x.then(Unary{g.one_of({Abs, Neg, Not, Sign, Clamp}), 1, 5});
  const UnaryKind kind = g.up_to(GeluTanh);
  if (is_float(x.type().data_type())) {
    if (kind == Sqrt || kind == Rsqrt || kind == Log || kind == Acosh) x = x.unary(Abs) + (kind == Acosh ? 1.5 : 0.25);
    if (kind == Asin || kind == Acos || kind == Atanh) x = x.unary(Tanh) * 0.9;
  }
  // Its poles lie between the ends of an element's slack.
  if (kind == Tan) x = g.apply(kTanh, {x});
  return g.apply(Unary{kind, g.real(-1, 0.5), g.real(0, 2)}, {x});
}

Term arithmetic(Generator& g, Term x) {
  Term other = g.partner(x);
  BinaryKind kind = g.chance() ? g.one_of({Add, Sub, Mul}) : g.up_to(is_real(x.type()) ? PRelu : ShiftRight);
  if (x.type() == Bool) kind = g.one_of({And, Or, Xor});
  // Where one quantised number divides another, float32 and double may round to either side of that.
  require(!is_quantized(x.type()) || (kind != Mod && kind != Remainder), "it has no certain result");
  if (kind == Pow && is_float(x.type().data_type()) && g.chance()) {
    return (x.unary(Abs) + 0.25).binary(Pow, g.one_of({2.0, 3.0, 4.0, 0.5, -0.5, -1.0, 1.0, 1.7}));
  }
  if (is_quantized(x.type()) && g.chance()) other = other.cast(g.calibrated(other, x.type().data_type()));
  if (g.chance(3)) std::swap(x, other);
  return g.apply(Binary{kind}, {x, other});
}

/// Numbers that passes take for neutral, or for the bounds of an activation.
Term with_scalar(Generator& g, Term x) {
  x = g.floats(x);
  const Binary op{g.one_of({Add, Sub, Mul, Div, Min, Max, PRelu, Pow})};
  const Term number = x.scalar(g.one_of({0.0, 1.0, 2.0, -1.0, 0.5, 6.0})).with_rank(g.between(0, 2));
  return g.chance(4) ? number.then(op, {x}) : x.then(op, {number});
}

Term selection(Generator& g, Term x) {
  const Term condition = g.chance(6) && is_float(x.type().data_type())
                             ? x.unary(IsNan)
                             : x.binary(g.one_of({Equal, NotEqual, Less, LessEqual}), g.partner(x));
  if (g.chance(4)) return condition;
  const Term other = g.partner(x);
  return g.chance() ? condition.select(x, other) : condition.select(other, x);
}

Term conversion(Generator& g, Term x) {
  if (is_real(x.type()) && g.chance()) return x.cast(g.calibrated(x, g.one_of({Int8, Int8, UInt8, UInt8, Int16})));
  if (is_quantized(x.type())) return x.cast(Float32);
  return x.cast(g.one_of({Float32, Float32, Float32, Float16, Float16, Int8, UInt8, Int16, Int32, Int64, Bool}));
}

/// With parameters for each index of an axis, which stay tensors.
Term quantization(Generator& g, Term x) {
  x = x.cast(Float32);
  const DataType stored = g.one_of({Int8, UInt8});
  const int64_t axis = g.axis_of(x);
  Shape shape(x.rank() - axis, 1);
  shape[0] = x.dim(axis).number();
  const Values parameters{g.constant(Float32, shape, 0.01) + 0.02, g.constant(stored, shape)};
  const Term steps = x.then(Quantize{stored}, parameters);
  return g.chance(4) ? steps : steps.then(Dequantize{}, parameters);
}

Term spelled_activation(Generator& g, Term x) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const auto relu6 = [](Term y) { return y.then(Unary{Clamp, 0, 6}); };
  switch (g.between(0, 8)) {
    case 0: return x * (x * g.one_of({1.0, 1.702})).unary(Sigmoid);
    case 1: return g.is_finite(x) ? x * ((x / sqrt2).unary(Erf) + 1.0) * 0.5 : x.unary(Gelu);
    case 2: return x * 0.5 * (((x + x * x * x * 0.044715) * (sqrt2 * inv_sqrtpi)).unary(Tanh) + 1.0);
    case 3: return x * relu6(x + 3.0) / 6.0;
    case 4: return x * x.then(Unary{HardSigmoid, 1.0F / 6, 0.5F});
    case 5: return relu6(x + 3.0) * (1.0 / 6);
    case 6: return x.binary(Max, x * g.real(0.01, 1.2));
    case 7: return x.then(kRelu) - x.unary(Neg).then(kRelu) * g.partner(x);
    default: return x.binary(Less, 0).select(x * g.partner(x), x);
  }
}

}  // namespace

Term activation(Generator& g, Term x) {
  if (!is_real(x.type())) return x;
  if (!is_quantized(x.type()) && g.chance(3)) return spelled_activation(g, x);
  if (g.chance()) return x.then(g.one_of({kRelu, kRelu, Unary{Clamp, 0, 6}, Unary{Clamp, -0.5, 0.5}}));
  return g.apply(Unary{g.one_of({LeakyRelu, Sigmoid, Tanh, HardSwish, Silu, Gelu, Elu}), 0.2F}, {x});
}

Motifs elementwise_motifs() {
  return {{function, 6},   {arithmetic, 10},  {with_scalar, 3}, {selection, 3},
          {conversion, 4}, {quantization, 1}, {activation, 4}};
}

}  // namespace ferrule::testing
