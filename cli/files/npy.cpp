// A .npy file is a magic string, a version, the length of the header, a Python dictionary as text, and the elements.

#include "files/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <numeric>
#include <span>

#include "conversion.h"
#include "ferrule/objects.h"
#include "files/bytes.h"
#include "files/files.h"
#include "files/text.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionBytes = 2;
constexpr size_t kAlignment = 64;

struct TypeCode {
  DataType type;
  std::string_view code;
};

constexpr std::array<TypeCode, 12> kTypeCodes{{
    {DataType::Float16, "f2"},
    {DataType::Float32, "f4"},
    {DataType::Float64, "f8"},
    {DataType::Int8, "i1"},
    {DataType::Int16, "i2"},
    {DataType::Int32, "i4"},
    {DataType::Int64, "i8"},
    {DataType::UInt8, "u1"},
    {DataType::UInt16, "u2"},
    {DataType::UInt32, "u4"},
    {DataType::UInt64, "u8"},
    {DataType::Bool, "b1"},
}};

/// Removes the first `count` bytes, and returns them.
std::string_view take(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) fail("the file ends inside its header");
  const std::string_view first = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return first;
}

std::string_view take_header(std::string_view& bytes) {
  take(bytes, kMagic.size());
  const int version = static_cast<uint8_t>(take(bytes, kVersionBytes)[0]);
  if (version < 1 || version > 3) fail("version {} of the .npy format is not supported", version);
  const std::string_view length = take(bytes, version == 1 ? 2 : 4);
  return take(bytes, integer_at(length, 0, length.size()));
}

std::string_view skip(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

/// The rest of the header, from the value of `key` on.
std::string_view from_value_of(std::string_view header, std::string_view key) {
  const size_t at = header.find(key);
  if (at == std::string_view::npos) fail("the header has no '{}'", key);
  return skip(header.substr(at + key.size()), "'\": ");
}

DataType parse_type(std::string_view text) {
  if (text.starts_with('[')) fail("the elements are records; save one of their fields");
  const std::string_view name = text.substr(0, text.find_first_of("'\""));
  for (const auto& [type, code] : kTypeCodes) {
    if (skip(name, "<>|=") == code) return type;
  }
  fail("the element type '{}' is not a float, an integer, a bool or a string of a fixed width", printable(name));
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(')) fail("the header's shape is not a tuple");
  Shape shape;
  for (text = skip(text, "( "); !text.starts_with(')'); text = skip(text, ", L")) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    if (error != std::errc{}) fail("the header's shape is not a tuple of integers");
    shape.push_back(size);
    text.remove_prefix(end - text.data());
  }
  return shape;
}

void reverse_each_element(std::span<char> bytes, size_t width) {
  for (size_t at = 0; at < bytes.size(); at += width) std::ranges::reverse(bytes.subspan(at, width));
}

Tensor from_column_major(const Tensor& tensor) {
  Shape strides(tensor.rank());
  std::exclusive_scan(tensor.shape().begin(), tensor.shape().end(), strides.begin(), int64_t{1}, std::multiplies{});
  return tensor.as_strided(tensor.shape(), strides, 0).clone();
}

/// `description` is such as "<U12", for up to 12 letters of 4 bytes, or "|S12". Zeros fill each string up.
Tensor decode_strings(std::string_view description, const Shape& shape, std::string_view bytes) {
  const size_t letter = description[1] == 'U' ? 4 : 1;
  uint32_t letters = 0;
  std::from_chars(description.data() + 2, description.data() + description.size(), letters);
  const size_t width = letters * letter;
  if (width == 0 || bytes.size() % width != 0 || bytes.size() / width != static_cast<uint64_t>(element_count(shape))) {
    fail("{} strings of {} bytes do not fill the {} that follow the header", element_count(shape), width, bytes.size());
  }
  std::vector<std::string> strings;
  while (!bytes.empty()) {
    std::string& string = strings.emplace_back(take(bytes, width));
    if (letter == 4) string = from_utf32(string, description[0] == '>' ? std::endian::big : std::endian::little);
    string.resize(string.find_last_not_of('\0') + 1);
  }
  return string_tensor(shape, std::move(strings));
}

std::string header_of(std::string_view description, const Shape& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += fmt::format("{}, ", size);
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", description, sizes);
  const size_t before_text = kMagic.size() + kVersionBytes + sizeof(uint16_t);
  text.append(kAlignment - 1 - (before_text + text.size()) % kAlignment, ' ');
  text += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size() & 0xFF),
                                       static_cast<char>(text.size() >> 8)};
  return std::string(kMagic) + version_and_length + text;
}

void write_strings(const std::string& path, const Tensor& tensor) {
  std::vector<std::string> strings = strings_of(tensor);
  size_t width = 4;
  for (std::string& string : strings) width = std::max(width, (string = to_utf32(string)).size());
  std::string elements;
  for (const std::string& string : strings) elements.append(string).append(width - string.size(), '\0');
  write_file(path, {header_of(fmt::format("<U{}", width / 4), tensor.shape()), elements});
}

}  // namespace

DataType npy_type(DataType type) {
  switch (type) {
    case DataType::BFloat16: return DataType::Float32;
    case DataType::Int4: return DataType::Int8;
    case DataType::UInt4: return DataType::UInt8;
    default: return type;
  }
}

bool is_npy(std::string_view bytes) { return bytes.starts_with(kMagic); }

Tensor decode_npy(std::string_view bytes) {
  const std::string_view header = take_header(bytes);
  const std::string_view description = from_value_of(header, "descr");
  const Shape shape = parse_shape(from_value_of(header, "shape"));
  const auto in_order = [&](const Tensor& tensor) {
    return from_value_of(header, "fortran_order").starts_with("True") ? from_column_major(tensor) : tensor;
  };
  if (description.find_first_of("US") == 1) return in_order(decode_strings(description, shape, bytes));
  const DataType type = parse_type(description);
  // Checked before allocating, since the header can claim any size.
  const size_t needed = Tensor(type, shape, nullptr).byte_size();
  if (bytes.size() != needed) {
    fail("{}{} takes {} bytes, but {} follow the header", name_of(type), describe(shape), needed, bytes.size());
  }
  const Tensor tensor(type, shape);
  const std::span elements(tensor.data<char>(), needed);
  std::ranges::copy(bytes, elements.begin());
  if (description.starts_with('>')) reverse_each_element(elements, bit_width(type) / 8);
  // To NumPy any byte but 0 is true, and the masks that Pillow makes hold 255.
  if (type == DataType::Bool) std::ranges::replace_if(elements, std::identity{}, char{1});
  return in_order(tensor);
}

void write_npy(const std::string& path, const Tensor& tensor) {
  if (tensor.type() == DataType::String) return write_strings(path, tensor);
  const Tensor plain = converted(tensor.reinterpret(tensor.data_type()), npy_type(tensor.data_type()));
  const auto* entry = std::ranges::find(kTypeCodes, plain.data_type(), &TypeCode::type);
  if (entry == kTypeCodes.end()) fail("a .npy file cannot hold a {}", name_of(plain.data_type()));
  write_file(path, {header_of(fmt::format("{}{}", bit_width(entry->type) == 8 ? '|' : '<', entry->code), plain.shape()),
                    {plain.data<const char>(), plain.byte_size()}});
}

}  // namespace ferrule::cli
