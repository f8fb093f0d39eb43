#include "terminal/describe.h"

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

}  // namespace

std::string printable(std::string_view name) {
  std::string result;
  for (const unsigned char letter : name) {
    if (letter < ' ' || letter == 0x7F) {
      result += fmt::format("\\x{:02x}", letter);
    } else {
      result += static_cast<char>(letter);
    }
  }
  return result;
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

}  // namespace ferrule::cli
