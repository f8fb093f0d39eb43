#pragma once

#include "dispatch.h"
#include "plan.h"

namespace ferrule::opencl {

/// Where the blocks of a plan lie, and the copies of its inputs and outputs. A run holds the workspace's mutex.
///
///   the transfer buffer:   | inputs | faults | outputs |
///                          '----- sent ------'
///                                   '---- fetched ----'
///
/// A port that a run brings in a device's buffer takes no room there.
class PlanMemory {
 public:
  PlanMemory(DeviceContext& context, std::vector<Block> blocks, std::span<const Launch> launches, size_t inputs);

  enum class Change : uint8_t { None, Ports, All };
  /// Places the blocks for a run, and says which may have moved since the last.
  Change place(const backend::Call& call);
  /// By a block's index.
  std::span<const Location> locations() const { return locations_; }
  bool is_port(size_t block) const { return blocks_[block].port || blocks_[block].holds_faults; }

  /// These two only add to the queue, and give the event of a copy if it is `timed`.
  Event send(const backend::Call& call, cl_command_queue queue, bool timed) const;
  Event fetch(cl_command_queue queue, bool timed) const;
  /// Hands over the outputs, once the queue has finished. Fails if a kernel has raised an error.
  void deliver(const backend::Call& call) const;

  size_t input_bytes() const { return bytes_of(sent_); }
  size_t output_bytes() const { return bytes_of(fetched_); }

 private:
  /// A block's part of the transfer buffer.
  struct Slot {
    size_t block;
    size_t offset;
  };

  backend::Memory memory_of(size_t block, const backend::Call& call) const;
  void lay_out_transfers(const backend::Call& call);
  size_t bytes_of(const std::vector<Slot>& slots) const;
  /// With a buffer for each block, copies between those and the transfer buffer.
  void copy_own_buffers(const std::vector<Slot>& slots, bool inwards, cl_command_queue queue) const;

  DeviceContext& context_;
  std::vector<Block> blocks_;
  size_t inputs_;
  /// The blocks that launches use, apart from constants. The ports are in the order of the transfer buffer.
  std::vector<size_t> ports_;
  std::vector<Slot> temporaries_;
  size_t arena_bytes_ = 0;
  std::map<size_t, Buffer> own_buffers_;

  /// The rest is as the last run placed it.
  std::vector<Location> locations_;
  std::vector<void*> handles_;
  std::optional<uint64_t> generation_;
  std::vector<Slot> sent_;
  std::vector<Slot> fetched_;
  size_t sent_end_ = 0;
  size_t transfer_bytes_ = 0;
};

}  // namespace ferrule::opencl
