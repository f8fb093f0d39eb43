#pragma once

#include <optional>
#include <string>

#include "base/mapped_file.h"
#include "formats/flat_table.h"

// A serialised Arm NN network as plain structs. Every index in them has been checked, and their views point into the
// file.
namespace ferrule::armnn {

struct TensorRecord {
  /// Only 8- and 16-bit integers are quantised here: a bias counts in the units of its sum, whatever it declares.
  ElementType type;
  /// With Axis::kFree for a size that is left to be inferred; none if the rank is too.
  std::optional<Shape> shape;
};

/// The output that feeds an input.
struct Connection {
  size_t layer;
  size_t slot;
  /// Another shape or quantisation, under which the reader sees the same elements.
  std::optional<TensorRecord> seen_as;
};

struct LayerRecord {
  /// The schema's name, such as "Convolution2d".
  std::string type;
  std::string name;
  /// After its base come the descriptor and the constants, if the type has any.
  FlatTable table;
  std::vector<Connection> inputs;
  std::vector<TensorRecord> outputs;
};

/// An Input layer, which has one output, or an Output layer, which has one input.
struct PortRecord {
  std::string name;
  size_t layer;
};

struct NetworkRecord {
  SharedBytes file;
  std::vector<LayerRecord> layers;
  /// The layers that the outputs depend on, each after those that feed it.
  std::vector<size_t> running_order;
  std::vector<PortRecord> inputs;
  std::vector<PortRecord> outputs;
  /// Until Arm NN 21.08 they were [multiplier, in, height, width], and since then [1, height, width, out].
  bool has_old_depthwise_weights = false;
};

NetworkRecord read_network(SharedBytes file);

/// The elements of a ConstTensor table, with a quantisation that has not been checked against their shape.
Tensor read_constant(const FlatTable& table, const SharedBytes& file);

}  // namespace ferrule::armnn
