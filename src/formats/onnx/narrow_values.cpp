#include "formats/onnx/narrow_values.h"

#include <algorithm>
#include <cmath>

#include "formats/onnx/lowering.h"
#include "ops/strings.h"
#include "tensor/elements.h"

namespace ferrule::onnx {
namespace {

using enum BinaryKind;
using Kind = NarrowType::Kind;

Binding tagged(Term x, const NarrowType& type) {
  Binding binding = Binding::of(x.cast(!type.is_integer()          ? DataType::Float32
                                       : type.kind == Kind::Signed ? DataType::Int4
                                                                   : DataType::UInt4));
  binding.narrow = &type;
  return binding;
}

/// The largest power of two that is at most the magnitude, for normal float32 numbers.
Term leading_bit(Term x) {
  return x.then(Reinterpret{DataType::Int32}).binary(And, 0x7F800000).then(Reinterpret{DataType::Float32});
}

Term to_power_of_two(Term x, const NarrowType& type, const NarrowRounding& rounding) {
  using enum NarrowRounding::Way;
  const double least = type.value_of(0);
  const Term magnitude = x.unary(UnaryKind::Abs);
  const Term below = leading_bit(magnitude).binary(Max, least);
  const Term goes_up = rounding.way == Up ? below.binary(Less, magnitude) : (below * 1.5).binary(LessEqual, magnitude);
  const Term rounded = rounding.way == Down ? below : goes_up.select(below * 2.0, below);
  const Term is_inside =
      x.scalar(least).binary(LessEqual, magnitude).binary(And, rounded.binary(LessEqual, type.largest()));
  const Term is_number = rounding.saturates ? x.binary(Equal, x) : is_inside;
  return is_number.select(rounded.binary(Min, type.largest()), x.scalar(NAN));
}

Term to_float(Term x, const NarrowType& type, bool saturates) {
  const auto largest = static_cast<float>(type.largest());
  saturates |= type.kind == Kind::FiniteFloat;
  // Twice the largest is out of range too, and keeps the steps below finite.
  const float bound = saturates ? largest : 2 * largest;
  x = x.then(Unary{UnaryKind::Clamp, -bound, bound});
  const Term step =
      leading_bit(x).binary(Max, std::ldexp(1.0, 1 - type.exponent_bias)) * std::ldexp(1.0, -type.mantissa_bits);
  Term y = (x / step).unary(UnaryKind::Round) * step;
  if (type.kind == Kind::FloatWithoutNegativeZero) y = y.binary(Equal, 0).select(y.scalar(0), y);
  if (saturates) return y;
  const Term beyond = y * (type.kind == Kind::FloatWithInfinity ? INFINITY : NAN);
  return y.unary(UnaryKind::Abs).binary(LessEqual, largest).select(y, beyond);
}

}  // namespace

Binding constant_of(Graph& graph, const TensorProto& proto) {
  const NarrowType* type = find_narrow_type(proto.type_code);
  if (!type) {
    data_type(proto.type_code);
    return Binding::of(any_constant(graph, proto.tensor));
  }
  Reals values;
  for (int element = 0; element < 1 << type->bits; ++element) values.push_back(type->value_of(element));
  const Tensor table = tensor_of_reals(DataType::Float32, {std::ssize(values)}, values);
  return tagged(pick(table, any_constant(graph, proto.tensor).cast(DataType::Int32)), *type);
}

Binding narrowed(Term x, const NarrowType& type, const NarrowRounding& rounding) {
  if (type.is_integer()) {
    const double offset = type.kind == Kind::Signed ? 1 << (type.bits - 1) : 0;
    return tagged((any_cast(x, DataType::Int64) + offset).binary(Mod, 1 << type.bits) - offset, type);
  }
  x = any_cast(x, DataType::Float32);
  return tagged(
      type.kind == Kind::PowerOfTwo ? to_power_of_two(x, type, rounding) : to_float(x, type, rounding.saturates), type);
}

bool keeps_narrow_type(std::string_view op, const NarrowType& type) {
  constexpr std::string_view kMoving[] = {"Concat", "Expand", "Flatten", "Gather", "Identity",  "Reshape",
                                          "Slice",  "Split",  "Squeeze", "Tile",   "Transpose", "Unsqueeze"};
  constexpr std::string_view kReading[] = {
      "Cast", "CastLike", "DequantizeLinear", "QuantizeLinear", "Shape", "Size", "com.microsoft.GatherBlockQuantized"};
  if (std::ranges::count(kMoving, op) > 0) return true;
  if (std::ranges::count(kReading, op) == 0)
    refuse("the element type ", type_name(type.code), " is not supported here");
  return false;
}

}  // namespace ferrule::onnx
