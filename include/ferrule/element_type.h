#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "ferrule/export.h"

namespace ferrule {

/// How an element is stored. The 4-bit types hold two elements in a byte, the first in the low half.
enum class DataType : uint8_t {
  Float32,
  Float16,
  BFloat16,
  Float64,
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Bool,
  Int4,
  UInt4,
  /// These two are made and read through ferrule/objects.h.
  String,
  Sequence,
};

/// NumPy's spelling, such as "float32".
FERRULE_API std::string_view name_of(DataType type);
FERRULE_API int bit_width(DataType type);

/// Gives stored numbers a meaning: `real = scale * (stored - zero_point)`.
///
/// There is one pair of parameters for the tensor, one for each index along `axis`, or one for each run of
/// `block_size` indices along `axis`. Blocked parameters are in the row-major order of the tensor's own shape, with
/// `axis` counted in blocks.
struct Quantization {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;  ///< As many as `scales`.
  int axis = 0;
  int64_t block_size = 0;

  bool per_tensor() const { return scales.size() == 1; }
  bool operator==(const Quantization&) const = default;
};

/// What the elements of a tensor are: a data type, and its quantisation if it has one.
class FERRULE_API ElementType {
 public:
  ElementType(DataType data_type = DataType::Float32) : data_type_(data_type) {}
  ElementType(DataType data_type, Quantization quantization);
  ElementType(DataType data_type, float scale, int32_t zero_point);

  DataType data_type() const { return data_type_; }
  /// Null for plain numbers.
  const Quantization* quantization() const { return quantization_.get(); }

  /// A quantised type never equals a plain one, so `type == DataType::Int8` asks for plain integers.
  bool operator==(const ElementType& other) const;

 private:
  DataType data_type_;
  std::shared_ptr<const Quantization> quantization_;
};

}  // namespace ferrule
