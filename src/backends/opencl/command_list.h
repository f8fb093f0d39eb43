#pragma once

#include "constants.h"
#include "source/launch.h"

namespace ferrule::opencl {

/// Device memory that launches use.
struct Block {
  size_t bytes = 0;
  /// For one of the subgraph's inputs or outputs: its position, counting through the inputs and then the outputs.
  std::optional<size_t> port;
  /// For a constant. A block with neither is a temporary.
  Buffer constant;
};

/// A subgraph for one set of sizes, as launches on blocks that have no addresses yet.
struct CommandList {
  std::vector<Block> blocks;
  std::vector<Launch> launches;
};

/// What the operators write their launches with.
class CommandWriter {
 public:
  CommandWriter(const Device& device, const Constants& constants, const Subgraph& sized);

  const Device& device() const { return device_; }
  /// Of a product in the subgraph.
  const PackedProduct& packed(const Node& node) const { return constants_.packed(&node - sized_.nodes.data()); }

  /// Where a value lies that has been made, or that is an input or a constant.
  Place place(const Value& value);
  bool is_placed(const Value& value) const { return static_cast<bool>(places_[value.id]); }
  void settle(const Value& value, const Place& place) { places_[value.id] = place; }

  /// The dense block of an input or an output.
  Place port(size_t position, const Value& value);
  Place constant(const Constant& constant);
  Place temporary(const ElementType& type, const Shape& shape);
  /// A temporary whose rows start aligned, however long the last axis is.
  Place padded_temporary(const ElementType& type, const Shape& shape);

  /// The launches that follow are for these nodes.
  void begin(std::vector<size_t> nodes) { nodes_ = std::move(nodes); }
  void add(Launch launch, double flops = 0);
  /// Gives the epilogue the elements of `from`.
  void map(const Place& from, const Epilogue& epilogue, const Frame& frame = {});
  /// Converts as `copy` does. It adds nothing if the places are the same.
  void copy(const Place& from, const Place& to);
  /// A copy in a temporary.
  Place dense(const Place& from);

  CommandList finish() && { return std::move(commands_); }

 private:
  Place add_block(Block block, const Tensor& view, bool padded = false);

  const Device& device_;
  const Constants& constants_;
  const Subgraph& sized_;
  CommandList commands_;
  /// By a value's id.
  std::vector<Place> places_;
  std::vector<size_t> nodes_;
};

/// With `halves`, the float32 results of products with packed weights are stored as float16.
CommandList write_commands(const Device& device, const Constants& constants, const Subgraph& sized, bool halves);

}  // namespace ferrule::opencl
