#pragma once

#include <cstdint>

namespace ferrule::onnx {

/// One of ONNX's floats of 8 or 4 bits, or integers of 2. The IR has none of them, so the importer holds their values
/// in a wider type, and rounds wherever the file converts to one.
struct NarrowType {
  enum class Kind : uint8_t {
    /// As IEEE's: the highest exponent is for infinities and NaNs.
    FloatWithInfinity,
    /// The code of all ones is NaN.
    FloatWithNan,
    /// The code of -0 is NaN.
    FloatWithoutNegativeZero,
    /// Every code is a number.
    FiniteFloat,
    /// An exponent alone, with no sign, and all ones for NaN.
    PowerOfTwo,
    Signed,
    Unsigned,
  };

  int64_t code;
  Kind kind;
  int bits;
  int mantissa_bits = 0;
  int exponent_bias = 0;

  bool is_integer() const { return kind >= Kind::Signed; }
  double value_of(int element) const;
  double largest() const;
};

/// By `TensorProto.DataType`; null for any other type.
const NarrowType* find_narrow_type(int64_t code);

}  // namespace ferrule::onnx
