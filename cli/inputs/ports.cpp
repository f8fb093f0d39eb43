#include "inputs/ports.h"

#include <algorithm>
#include <charconv>

#include "base/system/console.h"
#include "files/files.h"
#include "files/npz.h"
#include "terminal/describe.h"

namespace ferrule::cli {
namespace {

std::string names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(fmt::format("'{}'", printable(port.name)));
  return ports.empty() ? "none" : comma_separated(names);
}

/// The output that may be the input's next value: one that is alike, and has its name within its own.
const Port* next_value_of(const Port& input, const std::vector<Port>& outputs) {
  const auto found = std::ranges::find_if(outputs, [&](const Port& output) {
    const bool same_rank = input.shape && output.shape && input.shape->size() == output.shape->size();
    return same_rank && output.type == input.type && output.name.find(input.name) != std::string::npos;
  });
  return found == outputs.end() ? nullptr : &*found;
}

}  // namespace

PerPort bind_to_ports(const std::vector<Port>& ports, const std::vector<std::string>& arguments) {
  PerPort bound(ports.size());
  std::vector<std::string> bare;
  for (const std::string& argument : arguments) {
    // A name or a path may itself hold an equals sign, so the argument is not simply split at one.
    const auto port = std::ranges::find_if(ports, [&](const Port& p) { return argument.starts_with(p.name + '='); });
    const size_t equals = argument.find('=');
    if (port != ports.end()) {
      std::optional<std::string>& slot = bound[port - ports.begin()];
      if (slot) fail("input '{}' is given twice", printable(port->name));
      slot = argument.substr(port->name.size() + 1);
    } else if (equals == std::string::npos || exists(argument) || !paths_matching(argument).empty()) {
      bare.push_back(argument);
    } else {
      fail("the model has no input '{}'; it has {}", argument.substr(0, equals), names_of(ports));
    }
  }
  if (arguments.size() > ports.size()) {
    fail("{} inputs are given, but the model has {}: {}", arguments.size(), ports.size(), names_of(ports));
  }
  for (const std::string& value : bare) *std::ranges::find(bound, std::optional<std::string>()) = value;
  return bound;
}

PerPort with_archives_shared(const std::vector<Port>& ports, PerPort values) {
  for (const std::optional<std::string>& path : PerPort(values)) {
    if (!path || extension_of(*path) != ".npz" || std::ranges::count(values, std::optional<std::string>()) == 0)
      continue;
    const std::string bytes = read_file(*path);
    try {
      const Npz archive(bytes);
      for (size_t k = 0; k < ports.size(); ++k) {
        if (!values[k] && archive.has(ports[k].name, k)) values[k] = path;
      }
    } catch (const Error& error) {
      fail("{}: {}", *path, error.what());
    }
  }
  return values;
}

void require_all(const std::vector<Port>& inputs, const PerPort& values, const std::vector<Port>& outputs) {
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (values[k]) continue;
    const Port& input = inputs[k];
    const Port* next = next_value_of(input, outputs);
    fail("input '{0}', {1}, is not given: add --input {0}={2}{3}", input.name, describe(input),
         input.shape && input.shape->empty() ? "NUMBER" : "FILE",
         next ? fmt::format(", or --state {}={} if it is a state", next->name, input.name) : "");
  }
}

void require_sizes(const std::vector<Port>& inputs, const PerPort& values) {
  // A state often has its batch on another axis, under the same name.
  const auto names_the_batch = [&](const Axis& axis) {
    return !axis.name.empty() && std::ranges::any_of(inputs, [&](const Port& port) {
      return port.shape && !port.shape->empty() && port.shape->front().name == axis.name;
    });
  };
  for (size_t k = 0; k < inputs.size(); ++k) {
    const Port& input = inputs[k];
    for (size_t axis = 1; !values[k] && input.shape && axis < input.shape->size(); ++axis) {
      if ((*input.shape)[axis].size != Axis::kFree || names_the_batch((*input.shape)[axis])) continue;
      fail("input '{0}' is {1}, and the time depends on those sizes: add --shape {0}=SIZES, or give a file", input.name,
           describe(input));
    }
  }
}

std::vector<Axis> parse_sizes(const std::string& text, std::string_view flag) {
  std::vector<Axis> axes;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data(); at < end;) {
    Axis& axis = axes.emplace_back();
    const auto [next, error] = std::from_chars(at, end, axis.size);
    const bool more = next + 1 < end && (*next == 'x' || *next == ',');
    if (error != std::errc{} || axis.size < 0 || (next != end && !more)) {
      fail("{} takes sizes such as 1x3x224x224, not '{}'", flag, text);
    }
    at = more ? next + 1 : end;
  }
  return axes;
}

std::vector<Port> with_shapes(std::vector<Port> ports, const std::vector<std::string>& arguments) {
  const auto shapes = bind_to_ports(ports, arguments);
  const auto fits = [](const Axis& own, const Axis& given) {
    return own.size == Axis::kFree || own.size == given.size;
  };
  for (size_t k = 0; k < ports.size(); ++k) {
    if (!shapes[k]) continue;
    std::vector<Axis> axes = parse_sizes(*shapes[k], "--shape");
    if (ports[k].shape && !std::ranges::equal(*ports[k].shape, axes, fits)) {
      fail("--shape {} does not fit input '{}', which is {}", *shapes[k], printable(ports[k].name), describe(ports[k]));
    }
    ports[k].shape = std::move(axes);
  }
  return ports;
}

}  // namespace ferrule::cli
