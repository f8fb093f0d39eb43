#pragma once

#include "source/launch.h"

namespace ferrule::opencl {

/// Where a block lies.
struct Location {
  cl_mem buffer = nullptr;
  size_t offset = 0;
};

/// A launch with its compiled kernel and its work-group size.
class Dispatch {
 public:
  Dispatch(Launch launch, const Device& device, Programs& programs);

  const Launch& launch() const { return launch_; }
  /// Sets the arguments, which then last from run to run. `locations` go by a block's index.
  void bind(std::span<const Location> locations, std::span<const size_t> block_bytes);
  /// The event is null unless it is `timed`.
  Event enqueue(cl_command_queue queue, bool timed) const;
  /// Unless that has been done for these sizes, times the work-group sizes and keeps the fastest. No kernel overwrites
  /// its inputs, so running it again and again does no harm.
  void tune(cl_command_queue timing_queue, Programs& programs);

 private:
  /// The group of `items` work-items that has `x` along dimension 0, as far as the kernel and the device allow.
  Grid group_of(size_t items, size_t x) const;
  Grid default_group(const DeviceTraits& device) const;
  std::vector<Grid> candidates() const;
  bool allows(const Grid& group) const;
  /// What the best group depends on, besides the program.
  std::string sizes() const;

  Launch launch_;
  Kernel kernel_;
  /// The most work-items in a group, in all and along each dimension.
  size_t most_items_;
  Grid most_along_;
  Grid group_;
};

}  // namespace ferrule::opencl
