#pragma once

#include "dispatch.h"

// Choosing among the ways to run a launch, by measuring them on the device.
namespace ferrule::opencl {

/// The way and the group that tuning has kept for the launch. Without those it is the launch as it is, or its plainest
/// way if the device cannot run that.
Dispatch choose(const Launch& launch, const Device& device, Programs& programs);

/// Unless that has been done, times each way with each group, and keeps the fastest whose results are the plainest
/// way's. The launch's inputs must be at `locations`, and are left as they are.
void tune(const Launch& launch, std::span<const Location> locations, const Device& device, Programs& programs);

}  // namespace ferrule::opencl
