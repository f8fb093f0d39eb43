#include "formats/onnx/file/narrow_types.h"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace ferrule::onnx {
namespace {

using enum NarrowType::Kind;

constexpr NarrowType kTypes[] = {
    {17, FloatWithNan, 8, 3, 7},               // float8e4m3fn
    {18, FloatWithoutNegativeZero, 8, 3, 8},   // float8e4m3fnuz
    {19, FloatWithInfinity, 8, 2, 15},         // float8e5m2
    {20, FloatWithoutNegativeZero, 8, 2, 16},  // float8e5m2fnuz
    {23, FiniteFloat, 4, 1, 1},                // float4e2m1
    {24, PowerOfTwo, 8, 0, 127},               // float8e8m0
    {25, Unsigned, 2},
    {26, Signed, 2},
};

}  // namespace

double NarrowType::value_of(int element) const {
  const int sign_bit = 1 << (bits - 1);
  if (is_integer()) return kind == Signed ? (element ^ sign_bit) - sign_bit : element;
  if (kind == PowerOfTwo) return element == 255 ? NAN : std::ldexp(1.0, element - exponent_bias);

  const int magnitude = element & (sign_bit - 1);
  const int exponent = magnitude >> mantissa_bits;
  const int mantissa = magnitude & ((1 << mantissa_bits) - 1);
  double value = std::ldexp(mantissa + (exponent > 0 ? 1 << mantissa_bits : 0),
                            std::max(exponent, 1) - exponent_bias - mantissa_bits);
  if (kind == FloatWithInfinity && exponent == (sign_bit - 1) >> mantissa_bits) value = mantissa == 0 ? INFINITY : NAN;
  if ((kind == FloatWithNan && magnitude == sign_bit - 1) || (kind == FloatWithoutNegativeZero && element == sign_bit))
    value = NAN;
  return element & sign_bit ? -value : value;
}

double NarrowType::largest() const {
  double most = 0;
  for (int element = 0; element < 1 << bits; ++element) {
    if (std::isfinite(value_of(element))) most = std::max(most, value_of(element));
  }
  return most;
}

const NarrowType* find_narrow_type(int64_t code) {
  const auto* found = std::ranges::find(kTypes, code, &NarrowType::code);
  return found == std::end(kTypes) ? nullptr : found;
}

}  // namespace ferrule::onnx
