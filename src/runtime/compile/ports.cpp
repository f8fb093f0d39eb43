#include "runtime/compile/ports.h"

#include <algorithm>

#include "base/fail.h"
#include "tensor/types.h"

namespace ferrule {

std::vector<std::string> names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

std::optional<size_t> find_port(const std::vector<Port>& ports, std::string_view name) {
  const auto port = std::find_if(ports.begin(), ports.end(), [&](const Port& other) { return other.name == name; });
  return port == ports.end() ? std::nullopt : std::optional<size_t>(port - ports.begin());
}

std::vector<Axis> axes_of(const Dims& shape) {
  std::vector<Axis> axes;
  for (const int64_t size : sizes_or_free(shape)) axes.push_back({size});
  return axes;
}

TensorInfo general_info(const Port& port, size_t rank) {
  TensorInfo info{port.type};
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t size = port.shape ? (*port.shape)[axis].size : Axis::kFree;
    info.shape.push_back(size == Axis::kFree ? Dim::fresh() : Dim(size));
  }
  return info;
}

void check_count(const std::vector<Port>& ports, size_t count, std::string_view role) {
  if (count == ports.size()) return;
  fail("the model has ", ports.size(), " ", role, ports.size() == 1 ? " " : "s ", names_of(ports), ", but got ", count);
}

void check_shape(const Port& input, const Shape& shape) {
  if (!input.shape) return;
  const auto agree = [](int64_t size, const Axis& axis) { return axis.size == Axis::kFree || axis.size == size; };
  if (std::equal(shape.begin(), shape.end(), input.shape->begin(), input.shape->end(), agree)) return;
  std::vector<std::string> sizes;
  for (const Axis& axis : *input.shape) {
    sizes.push_back(axis.size != Axis::kFree ? text(axis.size) : axis.name.empty() ? "?" : axis.name);
  }
  fail("input '", input.name, "' must have shape ", sizes, ", not ", shape);
}

void check_tensor(const Tensor& tensor, const ElementType& type, std::string_view role, std::string_view name) {
  require(static_cast<bool>(tensor), role, " '", name, "' is missing");
  const bool is_plain_form = !tensor.type().quantization() && tensor.data_type() == type.data_type();
  require(is_plain_form || tensor.type() == type, role, " '", name, "' must be ", type, ", not ", tensor.type());
  require(tensor.storage() || tensor.device_handle() || tensor.size() == 0, role, " '", name, "' has no memory");
}

}  // namespace ferrule
