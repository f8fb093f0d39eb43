#include "terminal/describe.h"

#include <algorithm>
#include <array>
#include <bit>

namespace ferrule::cli {
namespace {

std::string describe(const Quantization* quantization) {
  if (!quantization) return "";
  if (quantization->per_tensor()) {
    return fmt::format(" (scale {}, zero point {})", quantization->scales[0], quantization->zero_points[0]);
  }
  return fmt::format(" ({} scales along axis {})", quantization->scales.size(), quantization->axis);
}

std::string describe(const Axis& axis) {
  if (axis.size != Axis::kFree) return std::to_string(axis.size);
  return axis.name.empty() ? "?" : printable(axis.name);
}

/// The length of the character that `text` starts with; 0 if it is a control character or not UTF-8.
size_t printable_length(std::string_view text) {
  const auto first = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(first));
  if (length == 0) return first >= ' ' && first != 0x7F ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = first & 0x7F >> length;
  for (const uint8_t next : text.substr(1, length - 1)) {
    if (next >> 6 != 2) return 0;
    code = code << 6 | (next & 0x3F);
  }
  constexpr std::array<uint32_t, 5> kLeast{0, 0, 0xA0, 0x800, 0x10000};
  return code >= kLeast[length] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

}  // namespace

std::string printable(std::string_view name) {
  std::string result;
  while (!name.empty()) {
    const size_t length = printable_length(name);
    result += length > 0 ? name.substr(0, length) : fmt::format("\\x{:02x}", static_cast<uint8_t>(name[0]));
    name.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
  }
  return parts;
}

std::string comma_separated(const std::vector<std::string>& items) {
  std::string result;
  for (size_t i = 0; i < items.size(); ++i) result += (i > 0 ? ", " : "") + items[i];
  return result;
}

std::string describe(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return fmt::format("[{}]", comma_separated(sizes));
}

std::string describe(const Port& port) {
  std::vector<std::string> axes;
  if (port.shape) {
    for (const Axis& axis : *port.shape) axes.push_back(describe(axis));
  } else {
    axes.emplace_back("...");
  }
  return fmt::format("{}[{}]{}", name_of(port.type.data_type()), comma_separated(axes),
                     describe(port.type.quantization()));
}

std::string describe(const Tensor& tensor) {
  return fmt::format("{}{}{}", name_of(tensor.data_type()), describe(tensor.shape()),
                     describe(tensor.type().quantization()));
}

std::string describe_shapes(std::span<const Tensor> tensors) {
  std::vector<std::string> shapes;
  for (const Tensor& tensor : tensors) shapes.push_back(describe(tensor.shape()));
  return comma_separated(shapes);
}

}  // namespace ferrule::cli
