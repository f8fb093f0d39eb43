#include "backends/cpu/numbers.h"

namespace ferrule::cpu {

std::optional<Number> number_of(DataType type) {
  switch (type) {
    case DataType::Float32: return Number::Float;
    case DataType::Int8: return Number::Int8;
    case DataType::UInt8: return Number::UInt8;
    case DataType::Int16: return Number::Int16;
    case DataType::UInt16: return Number::UInt16;
    case DataType::Int32: return Number::Int32;
    default: return std::nullopt;
  }
}

bool is_coded(const ElementType& type) {
  if (type == DataType::Float32) return true;
  return is_quantized(type) && is_uniform(type) && (size_of(type) == 1 || size_of(type) == 2);
}

bool is_coded_byte(const ElementType& type) { return is_coded(type) && size_of(type) == 1; }

Coding coding_of(const ElementType& type) {
  if (type == DataType::Float16) return {Number::Float16};
  return {number_of(type.data_type()).value(), scale_of(type), zero_point_of(type)};
}

const ExtremeKernels* extreme_kernels(const MapKernels& kernels, const ElementType& type, bool largest) {
  const std::optional<Number> number =
      type.data_type() == DataType::Int64 ? Number::Int64 : number_of(type.data_type());
  return number && is_uniform(type) ? kernels.extremes(*number, largest) : nullptr;
}

OutputStage output_stage_of(const ElementType& type, const Unary& clamp) {
  const Coding coding = coding_of(type);
  if (!is_quantized(type)) return {coding.number, clamp.alpha, clamp.beta, 0};
  const auto steps = [&](float bound) {
    const int64_t stored = quantize(bound, coding.scale, coding.zero_point, range_of(type.data_type()));
    return static_cast<float>(stored - coding.zero_point);
  };
  OutputStage stage{coding.number, steps(std::min(clamp.alpha, clamp.beta)), steps(clamp.beta), coding.zero_point};
  stage.is_plain_int8 =
      stage.number == Number::Int8 && stage.highest - stage.lowest == 255 && stage.zero_point % 2 == 0;
  return stage;
}

}  // namespace ferrule::cpu
