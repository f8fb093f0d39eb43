#include "inputs/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "conversion.h"
#include "files/files.h"
#include "files/npy.h"
#include "files/pixels.h"
#include "inputs/image_input.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

std::string names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(fmt::format("'{}'", printable(port.name)));
  return ports.empty() ? "none" : comma_separated(names);
}

/// Each port's argument. `NAME=VALUE` goes to that port, and bare values fill the others in order.
std::vector<std::optional<std::string>> bind_to_ports(const std::vector<Port>& ports,
                                                      const std::vector<std::string>& arguments) {
  std::vector<std::optional<std::string>> bound(ports.size());
  std::vector<std::string> bare;
  for (const std::string& argument : arguments) {
    // A name or a path may itself hold an equals sign, so the argument is not simply split at one.
    const auto port = std::ranges::find_if(ports, [&](const Port& p) { return argument.starts_with(p.name + '='); });
    const size_t equals = argument.find('=');
    if (port != ports.end()) {
      std::optional<std::string>& slot = bound[port - ports.begin()];
      if (slot) fail("input '{}' is given twice", printable(port->name));
      slot = argument.substr(port->name.size() + 1);
    } else if (equals == std::string::npos || access(argument.c_str(), F_OK) == 0) {
      bare.push_back(argument);
    } else {
      fail("the model has no input '{}'; it has {}", argument.substr(0, equals), names_of(ports));
    }
  }
  if (arguments.size() > ports.size()) {
    fail("{} inputs are given, but the model has {}: {}", arguments.size(), ports.size(), names_of(ports));
  }
  for (const std::string& value : bare)
    *std::ranges::find(bound, false, &std::optional<std::string>::has_value) = value;
  return bound;
}

std::vector<Axis> parse_sizes(const std::string& text) {
  std::vector<Axis> axes;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data(); at < end;) {
    Axis& axis = axes.emplace_back();
    const auto [next, error] = std::from_chars(at, end, axis.size);
    const bool more = next + 1 < end && (*next == 'x' || *next == ',');
    if (error != std::errc{} || axis.size < 0 || (next != end && !more)) {
      fail("--shape takes sizes such as 1x3x224x224, not '{}'", text);
    }
    at = more ? next + 1 : end;
  }
  return axes;
}

/// Quantises real numbers, and narrows to the types that NumPy lacks. Any other mismatch is the session's to report.
Tensor for_port(const Tensor& tensor, const ElementType& wanted) {
  const DataType stored = wanted.data_type();
  if (wanted.quantization() && is_float(tensor.data_type())) return converted(tensor, wanted);
  return tensor.data_type() == npy_type(stored) ? converted(tensor, stored) : tensor;
}

/// Real numbers spread over -1 to 1. Integers are 1, which is a valid token, mask, index and size.
Tensor made_up_input(const Port& port) {
  if (!port.shape) fail("input '{}' has no known rank: give --input or --shape", printable(port.name));
  Shape shape;
  for (const Axis& axis : *port.shape) shape.push_back(axis.size == Axis::kFree ? 1 : axis.size);
  const bool real = port.type.quantization() || is_float(port.type.data_type());
  const Tensor values(DataType::Float32, shape);
  std::generate_n(values.data<float>(), values.size(),
                  [real, angle = 0.0]() mutable { return real ? static_cast<float>(std::sin(++angle)) : 1.0F; });
  return converted(values, port.type);
}

}  // namespace

std::vector<Port> with_shapes(std::vector<Port> ports, const std::vector<std::string>& arguments) {
  const auto shapes = bind_to_ports(ports, arguments);
  const auto fits = [](const Axis& own, const Axis& given) {
    return own.size == Axis::kFree || own.size == given.size;
  };
  for (size_t k = 0; k < ports.size(); ++k) {
    if (!shapes[k]) continue;
    std::vector<Axis> axes = parse_sizes(*shapes[k]);
    if (ports[k].shape && !std::ranges::equal(*ports[k].shape, axes, fits)) {
      fail("--shape {} does not fit input '{}', which is {}", *shapes[k], printable(ports[k].name), describe(ports[k]));
    }
    ports[k].shape = std::move(axes);
  }
  return ports;
}

std::optional<Shape> fixed_shape(const Port& port) {
  if (!port.shape) return std::nullopt;
  Shape shape;
  for (const Axis& axis : *port.shape) {
    if (axis.size == Axis::kFree) return std::nullopt;
    shape.push_back(axis.size);
  }
  return shape;
}

Tensor read_input(const std::string& path, const Port& port, const ImageOptions& options) {
  const std::string bytes = read_file(path);
  try {
    if (is_npy(bytes)) return for_port(decode_npy(bytes), port.type);
    if (is_image(bytes)) return image_input(bytes, port, options);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
  fail("{} is not a .npy, PNG, JPEG or BMP file", path);
}

std::vector<Inputs> read_inputs(const Model& model, const Options& options, Missing missing) {
  std::vector<Inputs> runs;
  for (const RunArguments& arguments : options.runs) {
    const std::vector<Port> ports = with_shapes(model.inputs(options.signature), arguments.shapes);
    const auto paths = bind_to_ports(ports, arguments.files);
    Inputs& inputs = runs.emplace_back();
    for (size_t k = 0; k < ports.size(); ++k) {
      if (!paths[k] && missing == Missing::Refuse) {
        fail("input '{}', {}, is not given: add --input FILE", printable(ports[k].name), describe(ports[k]));
      }
      inputs.push_back(paths[k] ? read_input(*paths[k], ports[k], options.image) : made_up_input(ports[k]));
    }
  }
  return runs;
}

}  // namespace ferrule::cli
