#include "formats/tflite/file/tensors.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "formats/tflite/file/blocks.h"
#include "formats/tflite/file/sparse.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::tflite {
namespace {

// clang-format off
enum TensorField { kShape, kType, kBuffer, kName, kQuantization, kIsVariable, kSparsity, kShapeSignature, kHasRank,
                   kVariantTensors, kExternalBuffer };
// clang-format on

struct StoredType {
  std::string_view name;
  std::optional<DataType> type;
};

// In the schema's order. A complex number is a pair of floats.
constexpr auto kStoredTypes = std::to_array<StoredType>({
    {"float32", DataType::Float32},
    {"float16", DataType::Float16},
    {"int32", DataType::Int32},
    {"uint8", DataType::UInt8},
    {"int64", DataType::Int64},
    {"string", DataType::String},
    {"bool", DataType::Bool},
    {"int16", DataType::Int16},
    {"complex64", DataType::Float32},
    {"int8", DataType::Int8},
    {"float64", DataType::Float64},
    {"complex128", DataType::Float64},
    {"uint64", DataType::UInt64},
    {"resource", {}},
    {"variant", DataType::Float32},
    {"uint32", DataType::UInt32},
    {"uint16", DataType::UInt16},
    {"int4", DataType::Int4},
    {"bfloat16", DataType::BFloat16},
    {"int2", DataType::Int4},
    {"uint4", DataType::UInt4},
    {"float8_e4m3fn", {}},
    {"float8_e5m2", {}},
});

void read_type(const FlatTable& table, TensorRecord& tensor) {
  const size_t code = table.get<uint8_t>(kType);
  require(code < kStoredTypes.size(), "its type ", code, " is unknown");
  const auto& [name, type] = kStoredTypes[code];
  tensor.is_complex = name.starts_with("complex");
  tensor.is_resource = name == "resource";
  tensor.is_list = name == "variant";
  tensor.is_two_bit = name == "int2";
  if (!type) fail("its type, ", name, ", is not supported");
  tensor.type = *type;
}

void read_shape(const FlatTable& table, TensorRecord& tensor) {
  tensor.shape = Shape(table.integers(kShape));
  tensor.signature = Shape(table.integers(kShapeSignature));
  if (tensor.signature.size() != tensor.shape.size()) tensor.signature = tensor.shape;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    // Some writers mark a free size in the shape itself.
    if (tensor.shape[axis] == -1 && tensor.data.empty()) {
      tensor.shape[axis] = 1;
      tensor.signature[axis] = -1;
    }
    tensor.signature[axis] = tensor.signature[axis] < 0 ? -1 : tensor.shape[axis];
  }
  tensor.has_rank = table.flag(kHasRank) || !tensor.shape.empty();
  if (tensor.is_complex) {
    tensor.shape.push_back(2);
    tensor.signature.push_back(2);
  }
  element_count(tensor.shape);
}

TensorRecord read_tensor(const FlatTable& table, std::span<const Bytes> buffers) {
  TensorRecord tensor{.name = table.string(kName), .is_variable = table.flag(kIsVariable)};
  tensor.sparsity = table.table(kSparsity);
  // Buffer 0 stands for none, and need not be there.
  if (const auto buffer = table.get<uint32_t>(kBuffer)) {
    require(buffer < buffers.size(), "tensor '", tensor.name, "' refers to buffer ", buffer, ", but the file has ",
            buffers.size());
    tensor.data = buffers[buffer];
  }
  try {
    read_type(table, tensor);
    read_shape(table, tensor);
    require(table.get<uint32_t>(kExternalBuffer) == 0, "its elements are in another file, which is not supported");
  } catch (const Error& error) {
    tensor.unusable = error.what();
  }
  return tensor;
}

std::vector<int32_t> zero_points_for(const Ints& stored, size_t count) {
  require(stored.size() <= 1 || stored.size() == count, "it has ", count, " scales and ", stored.size(),
          " zero points");
  std::vector<int32_t> zero_points(count, 0);
  for (size_t i = 0; i < count && !stored.empty(); ++i) {
    const int64_t zero_point = stored[i % stored.size()];
    require(zero_point == static_cast<int32_t>(zero_point), "the zero point ", zero_point, " is out of range");
    zero_points[i] = static_cast<int32_t>(zero_point);
  }
  return zero_points;
}

std::optional<Quantization> read_quantization(const FlatTable& table, TensorRecord& tensor,
                                              std::span<const TensorRecord> tensors) {
  enum { kMin, kMax, kScales, kZeroPoints, kDetailsType, kDetails, kAxis };
  enum { kNoDetails, kCustom, kBlockwise };
  const auto details = table.get<uint8_t>(kDetailsType);
  if (details == kBlockwise) return read_blocks(table.table(kDetails), tensor, tensors);
  require(details == kNoDetails, details == kCustom ? "custom" : "multi-axis", " quantisation is not supported");

  Quantization quantization{.scales = table.list<float>(kScales)};
  if (quantization.scales.empty()) return std::nullopt;
  quantization.zero_points = zero_points_for(table.list<int64_t>(kZeroPoints), quantization.scales.size());
  // Old converters gave a bias the axis of its weights. A vector has only one.
  quantization.axis = tensor.shape.size() == 1 ? 0 : table.get<int32_t>(kAxis);
  return quantization;
}

/// Converters give a scale of 0 to weights that are all 0. Any scale describes those, and a tiny one also keeps their
/// bias, which counts in multiples of it, as near to nothing as the file says.
void mend_scales_of_zeros(const TensorRecord& tensor, Quantization& quantization) {
  constexpr float kTinyScale = 0x1p-64F;
  std::vector<float>& scales = quantization.scales;
  if (tensor.data.empty() || std::find(scales.begin(), scales.end(), 0.0F) == scales.end()) return;

  Quantization suspects = quantization;
  for (float& scale : suspects.scales) scale = scale == 0 ? 1 : 0;
  const Reals values = reals(elements_of(tensor, nullptr).reinterpret({tensor.type.data_type(), suspects}));
  if (std::all_of(values.begin(), values.end(), [](double value) { return value == 0; })) {
    std::replace(scales.begin(), scales.end(), 0.0F, kTinyScale);
  }
}

void quantize_type(const FlatTable& table, TensorRecord& tensor, std::span<const TensorRecord> tensors) {
  const DataType stored = tensor.type.data_type();
  if (!tensor.unusable.empty() || is_float(stored) || stored == DataType::Bool || stored == DataType::String) return;
  const bool is_narrow = bit_width(stored) <= 16;
  try {
    tensor.quantization = read_quantization(table, tensor, tensors);
    if (!tensor.quantization || !is_narrow) return;
    mend_scales_of_zeros(tensor, *tensor.quantization);
    const ElementType type(tensor.type.data_type(), *tensor.quantization);
    check_quantization(type, tensor.shape);
    tensor.type = type;
  } catch (const Error& error) {
    if (is_narrow) tensor.bad_quantization = error.what();
  }
}

Tensor widen_two_bits(const TensorRecord& tensor) {
  const int64_t count = element_count(tensor.shape);
  require(std::ssize(tensor.data) == ceil_div(count, 4), "it has ", tensor.data.size(), " bytes for ", count,
          " elements of 2 bits");
  Ints values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = ((static_cast<int>(tensor.data[i / 4] >> (i % 4 * 2)) & 3) ^ 2) - 2;
  return tensor_of_integers(tensor.type, tensor.shape, values);
}

///     | count | offset of each string, and of the end | the strings' bytes |
Tensor read_strings(const TensorRecord& tensor) {
  const int64_t count = element_count(tensor.shape);
  if (count == 0) return string_tensor(tensor.shape, {});
  require(std::ssize(tensor.data) / 4 >= count + 2, "it has too few bytes for ", count, " strings");
  const Ints header = integers(Tensor(DataType::Int32, {count + 2}, const_cast<std::byte*>(tensor.data.data())));
  const auto offsets = std::span(header).subspan(1);
  require(header[0] == count && offsets[0] >= 0 && std::ranges::is_sorted(offsets) &&
              offsets.back() <= std::ssize(tensor.data),
          "its strings are damaged");
  const auto* letters = reinterpret_cast<const char*>(tensor.data.data());
  std::vector<std::string> strings;
  for (int64_t k = 0; k < count; ++k) strings.emplace_back(letters + offsets[k], letters + offsets[k + 1]);
  return string_tensor(tensor.shape, std::move(strings));
}

}  // namespace

std::vector<TensorRecord> read_tensors(std::span<const FlatTable> tables, std::span<const Bytes> buffers) {
  std::vector<TensorRecord> tensors;
  tensors.reserve(tables.size());
  for (const FlatTable& table : tables) tensors.push_back(read_tensor(table, buffers));
  for (size_t i = 0; i < tables.size(); ++i) quantize_type(tables[i].table(kQuantization), tensors[i], tensors);
  return tensors;
}

Tensor elements_of(const TensorRecord& tensor, const std::shared_ptr<const void>& owner) {
  require(!tensor.is_list, "a constant list is not supported");
  if (tensor.type == DataType::String) return read_strings(tensor);
  if (tensor.recoded) return tensor.recoded.reinterpret(tensor.type);
  if (tensor.sparsity) return densify(tensor);
  if (tensor.is_two_bit) return widen_two_bits(tensor);
  return stored_tensor(tensor.type, tensor.shape, tensor.data, owner);
}

}  // namespace ferrule::tflite
