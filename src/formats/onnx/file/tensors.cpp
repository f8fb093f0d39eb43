#include "formats/onnx/file/tensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/arithmetic.h"
#include "base/budget.h"
#include "base/fail.h"
#include "formats/onnx/file/narrow_types.h"
#include "formats/onnx/file/wire.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::onnx {
namespace {

/// By `TensorProto.DataType`. Types that ferrule has go by its names for them.
constexpr std::string_view kTypeNames[] = {
    "undefined", "float32",    "uint8",      "int8",         "uint16",         "int16",      "int32",
    "int64",     "string",     "bool",       "float16",      "float64",        "uint32",     "uint64",
    "complex64", "complex128", "bfloat16",   "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
    "uint4",     "int4",       "float4e2m1", "float8e8m0",   "uint2",          "int2"};

uint64_t parse_count(std::string_view digits) {
  uint64_t count = 0;
  const char* const end = digits.data() + digits.size();
  const auto result = std::from_chars(digits.data(), end, count);
  require(result.ec == std::errc() && result.ptr == end, "'", digits, "' is not a number of bytes");
  return count;
}

template <class T>
SharedBytes owned_bytes(std::vector<T> items) {
  const auto owner = std::make_shared<const std::vector<T>>(std::move(items));
  return {std::as_bytes(std::span(*owner)), owner};
}

/// Each number holds the bits of one element, or of two 4-bit ones.
SharedBytes narrowed(const Ints& numbers, size_t width) {
  std::vector<std::byte> bytes(numbers.size() * width);
  for (size_t i = 0; i < numbers.size(); ++i) std::memcpy(&bytes[i * width], &numbers[i], width);
  return owned_bytes(std::move(bytes));
}

/// The row-major position of each stored element. A file gives those, or an index for each axis.
Ints sparse_positions(const Tensor& indices, const Shape& shape) {
  Ints numbers = integers(indices);
  if (indices.rank() == 1) return numbers;
  require(indices.rank() == 2 && indices.shape()[1] == std::ssize(shape) && !shape.empty(), "indices of shape ",
          indices.shape(), " do not suit shape ", shape);
  Ints positions(indices.shape()[0]);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int64_t size = shape[i % shape.size()];
    require(numbers[i] >= 0 && numbers[i] < size, "index ", numbers[i], " is outside shape ", shape);
    int64_t& position = positions[i / shape.size()];
    position = position * size + numbers[i];
  }
  return positions;
}

Tensor densified(const Tensor& values, const Tensor& indices, const Shape& shape) {
  require(indices && indices.type() == DataType::Int64, "its indices are not int64");
  require(values.type() != DataType::String, "strings cannot be sparse");
  const int64_t count = element_count(shape);
  const Ints positions = sparse_positions(indices, shape);
  require(values.shape() == Shape{std::ssize(positions)}, "it has ", positions.size(), " indices for values of shape ",
          values.shape());
  spend_folding(static_cast<double>(byte_size(values.data_type(), count)));
  const Tensor dense = filled(values.type(), {count}, 0).clone();
  for (int64_t i = 0; i < values.size(); ++i) copy(values.slice(0, i, 1), dense.slice(0, positions[i], 1));
  return dense.reshape(shape);
}

}  // namespace

std::string type_name(int64_t code) {
  return code >= 0 && code < std::ssize(kTypeNames) ? std::string(kTypeNames[code]) : text(code);
}

std::optional<DataType> find_data_type(int64_t code) {
  const std::string name = type_name(code);
  for (int index = 0; index <= static_cast<int>(DataType::String); ++index) {
    if (name_of(static_cast<DataType>(index)) == name) return static_cast<DataType>(index);
  }
  return std::nullopt;
}

int64_t type_code(DataType type) { return std::ranges::find(kTypeNames, name_of(type)) - kTypeNames; }

DataType data_type(int64_t code) {
  if (const std::optional<DataType> type = find_data_type(code)) return *type;
  fail("the element type ", type_name(code), " is not supported");
}

struct TensorReader::Fields {
  Ints sizes;
  std::optional<std::string_view> raw;
  std::vector<float> floats;
  std::vector<double> doubles;
  Ints numbers;
  std::vector<std::string> strings;
  bool external = false;
  std::map<std::string_view, std::string_view> external_keys;
};

TensorProto TensorReader::read(std::string_view message) {
  TensorProto result;
  Fields fields;
  for_each_field(message, [&](const Field& field) {
    switch (field.number) {
      case 1: field.add_to(fields.sizes); break;
      case 2: result.type_code = field.integer(); break;
      case 4: field.add_to(fields.floats); break;
      case 5:
      case 7:
      case 11: field.add_to(fields.numbers); break;
      case 6: fields.strings.emplace_back(field.bytes()); break;
      case 8: result.name = field.bytes(); break;
      case 9: fields.raw = field.bytes(); break;
      case 10: field.add_to(fields.doubles); break;
      case 13: {
        std::string_view key;
        std::string_view value;
        for_each_field(field.bytes(), [&](const Field& part) { (part.number == 1 ? key : value) = part.bytes(); });
        fields.external_keys[key] = value;
        break;
      }
      case 14: fields.external = field.integer() == 1; break;
      default: break;
    }
  });
  try {
    result.tensor = decode(fields, result.type_code);
  } catch (const Error& error) {
    fail("tensor '", result.name, "': ", error.what());
  }
  return result;
}

Tensor TensorReader::decode(const Fields& fields, int64_t code) {
  const std::optional<DataType> type = find_data_type(code);
  const NarrowType* narrow = find_narrow_type(code);
  if (!type && !narrow) return {};
  const Shape shape(fields.sizes);
  if (type == DataType::String) return string_tensor(shape, fields.strings);
  if (type) return decode(fields, *type, shape);
  if (narrow->bits > 2) return decode(fields, narrow->bits == 8 ? DataType::UInt8 : DataType::UInt4, shape);
  const Ints bytes = integers(decode(fields, DataType::UInt8, {ceil_div(element_count(shape), 4)}));
  Ints codes(element_count(shape));
  for (size_t i = 0; i < codes.size(); ++i) codes[i] = bytes[i / 4] >> (i % 4 * 2) & 3;
  return tensor_of_integers(DataType::UInt4, shape, codes);
}

Tensor TensorReader::decode(const Fields& fields, DataType type, const Shape& shape) {
  const size_t size = byte_size(type, element_count(shape));
  SharedBytes data;
  if (fields.external) {
    data = external_bytes(fields, size);
  } else if (fields.raw) {
    data = {std::as_bytes(std::span(*fields.raw)), model_.owner};
  } else if (type == DataType::Float32) {
    data = owned_bytes(fields.floats);
  } else if (type == DataType::Float64) {
    data = owned_bytes(fields.doubles);
  } else {
    data = narrowed(fields.numbers, byte_size(type));
  }
  require(data.bytes.size() == size, "it has ", data.bytes.size(), " bytes, but ", type, shape, " takes ", size);
  if (size == 0) return {type, shape};

  const Tensor view(type, shape, const_cast<std::byte*>(data.bytes.data()), data.owner);
  // A file aligns nothing. Large tensors stay in it all the same, since most are only read once, to be packed.
  constexpr size_t kLargestCopy = 4096;
  return size <= kLargestCopy ? view.clone() : view;
}

SharedBytes TensorReader::external_bytes(const Fields& fields, size_t size) {
  const auto& keys = fields.external_keys;
  require(keys.contains("location"), "its data is external, but has no location");
  const std::string_view location = keys.at("location");
  if (!external_files_.contains(location)) external_files_[location] = external_(location);
  const SharedBytes& file = external_files_[location];

  const uint64_t offset = keys.contains("offset") ? parse_count(keys.at("offset")) : 0;
  const uint64_t length = keys.contains("length") ? parse_count(keys.at("length")) : size;
  require(offset <= file.bytes.size() && length <= file.bytes.size() - offset, length, " bytes at offset ", offset,
          " lie outside '", location, "', which has ", file.bytes.size());
  return {file.bytes.subspan(offset, length), file.owner};
}

TensorProto TensorReader::read_sparse(std::string_view message) {
  TensorProto result;
  Tensor indices;
  Ints sizes;
  for_each_field(message, [&](const Field& field) {
    if (field.number == 1) result = read(field.bytes());
    if (field.number == 2) indices = read(field.bytes()).tensor;
    if (field.number == 3) field.add_to(sizes);
  });
  try {
    if (result.tensor) result.tensor = densified(result.tensor, indices, Shape(sizes));
  } catch (const Error& error) {
    fail("sparse tensor '", result.name, "': ", error.what());
  }
  return result;
}

}  // namespace ferrule::onnx
