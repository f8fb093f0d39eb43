#pragma once

#include "device/command_buffer.h"
#include "source/launch.h"

namespace ferrule::opencl {

/// Where a block lies.
struct Location {
  cl_mem buffer = nullptr;
  size_t offset = 0;
  size_t bytes = 0;
  bool operator==(const Location&) const = default;
};

/// A launch with its compiled kernel and its work-group size.
class Dispatch {
 public:
  /// Fails if the device cannot run it.
  Dispatch(Launch launch, const Device& device, Programs& programs);

  const Launch& launch() const { return launch_; }
  const Grid& group() const { return group_; }
  /// Those that are worth trying.
  std::vector<Grid> groups() const;
  /// Ignores a group that the kernel cannot have. It must be bound again.
  void set_group(const Grid& group);

  /// Sets the arguments, which then last from run to run. `locations` go by a block's index.
  void bind(std::span<const Location> locations);
  /// What it takes to run the whole grid, as it is bound.
  std::span<const NdRange> ranges() const { return ranges_; }
  /// Gives the ranges' events if it is `timed`.
  std::vector<Event> enqueue(cl_command_queue queue, bool timed) const;

 private:
  /// The group of `items` work-items that has `x` along dimension 0, as far as the kernel and the device allow.
  Grid group_of(size_t items, size_t x) const;
  Grid default_group(const DeviceTraits& device) const;
  void cut_into_ranges();

  Launch launch_;
  Kernel kernel_;
  /// The most work-items in a group, in all and along each dimension.
  size_t most_items_;
  Grid most_along_;
  Grid group_;
  std::vector<NdRange> ranges_;
};

}  // namespace ferrule::opencl
