#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ferrule/model.h"

// Matches the arguments of `--input` and `--shape` to a model's inputs.
namespace ferrule::cli {

/// What the command line says of each input, if anything.
using PerPort = std::vector<std::optional<std::string>>;

/// `NAME=VALUE` goes to that port, and bare values fill the others in order.
PerPort bind_to_ports(const std::vector<Port>& ports, const std::vector<std::string>& arguments);
/// A .npz file also serves the inputs that have no value, if it has arrays for them.
PerPort with_archives_shared(const std::vector<Port>& ports, PerPort values);
/// Fails, and says what to add, if an input has no value.
void require_all(const std::vector<Port>& inputs, const PerPort& values, const std::vector<Port>& outputs);
/// Fails, and says what to add, if an input with no value has a free size besides its batch.
void require_sizes(const std::vector<Port>& inputs, const PerPort& values);

/// From text such as 1x3x224x224.
std::vector<Axis> parse_sizes(const std::string& text, std::string_view flag);
/// The ports, with the sizes that `--shape` arguments give them.
std::vector<Port> with_shapes(std::vector<Port> ports, const std::vector<std::string>& arguments);

}  // namespace ferrule::cli
