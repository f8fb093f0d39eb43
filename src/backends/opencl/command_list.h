#pragma once

#include "constants.h"
#include "source/launch.h"

namespace ferrule::opencl {

/// What a kernel can tell the host. Each is an int in the block of faults, which is 0 until a kernel raises it.
enum Fault : uint8_t { kRowsDoNotFit, kCacheOverflowed, kFaultCount };

/// Device memory that launches use.
struct Block {
  size_t bytes = 0;
  /// For one of the subgraph's inputs or outputs: its position, counting through the inputs and then the outputs.
  std::optional<size_t> port;
  /// For a constant.
  Buffer constant;
  /// A block that is none of these three is a temporary.
  bool holds_faults = false;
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
  /// An optional input, or a constant in its place.
  Place input_or(const Node& node, size_t index, DataType type, double absent);
  Place number(DataType type, double value);
  /// The same elements as `place`, which is a constant with aligned rows, in an image of its buffer.
  Place through_image(const Place& place, const Buffer& image);
  Pointer faults();
  Place temporary(const ElementType& type, const Shape& shape);
  /// A temporary whose rows start aligned, however long the last axis is.
  Place padded_temporary(const ElementType& type, const Shape& shape);

  /// The launches that follow are for these nodes.
  void begin(std::vector<size_t> nodes) { nodes_ = std::move(nodes); }
  void add(Launch launch, double flops = 0);
  /// Gives the epilogue the elements of `from`.
  void map(const Place& from, const Epilogue& epilogue, const Frame& frame = {});
  /// Copies a port to the same elements of another, unless a run has the two in one buffer.
  void copy_unless_same(const Place& from, const Place& to);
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
  std::map<std::pair<DataType, double>, Place> numbers_;
  Place faults_;
};

/// With `halves`, the float32 results of products with packed weights are stored as float16.
CommandList write_commands(const Device& device, const Constants& constants, const Subgraph& sized, bool halves);

}  // namespace ferrule::opencl
