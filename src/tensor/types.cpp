#include "tensor/types.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "base/fail.h"

namespace ferrule {
namespace {

enum class Family { Float, Signed, Unsigned };

struct TypeFacts {
  std::string_view name;
  int bits;
  Family family;
};

// In the order of DataType.
constexpr std::array<TypeFacts, 17> kTypes{{
    {"float32", 32, Family::Float},
    {"float16", 16, Family::Float},
    {"bfloat16", 16, Family::Float},
    {"float64", 64, Family::Float},
    {"int8", 8, Family::Signed},
    {"uint8", 8, Family::Unsigned},
    {"int16", 16, Family::Signed},
    {"uint16", 16, Family::Unsigned},
    {"int32", 32, Family::Signed},
    {"uint32", 32, Family::Unsigned},
    {"int64", 64, Family::Signed},
    {"uint64", 64, Family::Unsigned},
    {"bool", 8, Family::Unsigned},
    {"int4", 4, Family::Signed},
    {"uint4", 4, Family::Unsigned},
    {"string", 64, Family::Signed},
    {"sequence", 64, Family::Signed},
}};

const TypeFacts& facts(DataType type) { return kTypes[static_cast<size_t>(type)]; }

}  // namespace

std::string_view name_of(DataType type) { return facts(type).name; }
int bit_width(DataType type) { return facts(type).bits; }
bool is_float(DataType type) { return facts(type).family == Family::Float; }
bool is_unsigned(DataType type) { return facts(type).family == Family::Unsigned; }

size_t byte_size(DataType type, int64_t count) {
  const int64_t bytes = ceil_div(checked_mul(count, bit_width(type)), 8);
  require(bytes <= std::numeric_limits<ptrdiff_t>::max(), "a tensor of ", bytes, " bytes does not fit in memory");
  return static_cast<size_t>(bytes);
}

IntegerRange range_of(DataType type) {
  if (type == DataType::Bool) return {0, 1};
  const int value_bits = std::min(63, bit_width(type) - (is_unsigned(type) ? 0 : 1));
  const auto highest = static_cast<int64_t>((uint64_t{1} << value_bits) - 1);
  return {is_unsigned(type) ? 0 : -highest - 1, highest};
}

ElementType::ElementType(DataType data_type, Quantization quantization) : data_type_(data_type) {
  require(!quantization.scales.empty() && quantization.zero_points.size() == quantization.scales.size(),
          "quantisation has ", quantization.scales.size(), " scales and ", quantization.zero_points.size(),
          " zero points");
  if (quantization.per_tensor()) {
    quantization.axis = 0;
    quantization.block_size = 0;
  }
  quantization_ = std::make_shared<const Quantization>(std::move(quantization));
}

ElementType::ElementType(DataType data_type, float scale, int32_t zero_point)
    : ElementType(data_type, Quantization{{scale}, {zero_point}}) {}

bool ElementType::operator==(const ElementType& other) const {
  if (data_type_ != other.data_type_) return false;
  if (quantization_ == other.quantization_) return true;
  return quantization_ && other.quantization_ && *quantization_ == *other.quantization_;
}

Shape parameter_shape(const Quantization& quantization, const Shape& shape) {
  Shape result(shape.size(), 1);
  if (quantization.per_tensor()) return result;
  const auto axis = static_cast<size_t>(quantization.axis);
  require(axis < shape.size(), quantization.scales.size(), " scales run along axis ", quantization.axis,
          ", which shape ", shape, " lacks");
  if (quantization.block_size > 0) result = shape;
  result[axis] = ceil_div(shape[axis], std::max<int64_t>(quantization.block_size, 1));
  return result;
}

void check_quantization(const ElementType& type, const Shape& shape) {
  const Quantization* quantization = type.quantization();
  if (!quantization) return;
  require(element_count(parameter_shape(*quantization, shape)) == std::ssize(quantization->scales),
          quantization->scales.size(), " scales do not fit axis ", quantization->axis, " of shape ", shape);
  for (const float scale : quantization->scales) {
    require(std::isfinite(scale) && scale > 0, "the scale ", scale, " is not a positive, finite number");
  }
  const IntegerRange range = range_of(type.data_type());
  for (const int32_t zero_point : quantization->zero_points) {
    require(zero_point >= range.lowest && zero_point <= range.highest, "the zero point ", zero_point,
            " is outside the range of ", type.data_type());
  }
}

int64_t quantize(double real, float scale, int32_t zero_point, IntegerRange range) {
  const double steps = std::nearbyint(static_cast<float>(real) / scale) + static_cast<double>(zero_point);
  if (std::isnan(steps)) return zero_point;
  if (steps >= static_cast<double>(range.highest)) return range.highest;
  return steps <= static_cast<double>(range.lowest) ? range.lowest : static_cast<int64_t>(steps);
}

float requantization_multiplier(float input_scale, float weight_scale, float output_scale) {
  return input_scale * weight_scale / output_scale;
}

void append(std::string& out, const ElementType& type) {
  out += name_of(type.data_type());
  const Quantization* quantization = type.quantization();
  if (!quantization) return;
  if (quantization->per_tensor()) {
    out += text("(scale ", scale_of(type), ", zero point ", zero_point_of(type), ")");
  } else {
    out += text("(", quantization->scales.size(), " scales along axis ", quantization->axis, ")");
  }
}

}  // namespace ferrule
