#pragma once

#include "device/device.h"

namespace ferrule::opencl {

/// A node that has a kernel, and the elementwise nodes that are spliced into it. All are positions in the subgraph.
struct Group {
  /// In running order. Empty for the first group, which stands for the subgraph's inputs.
  std::vector<size_t> nodes;
  /// The views that can be taken once the group has run.
  std::vector<size_t> views;
};

/// In running order. An elementwise node joins the group that makes the last of its inputs, if the shapes are equal.
/// By then its other inputs exist, and a value that others need too is simply stored on the way.
std::vector<Group> fuse(const Subgraph& subgraph, const DeviceTraits& device);

/// By a value's id: how often the subgraph's nodes read it, and once more if it is an output.
std::vector<size_t> count_uses(const Subgraph& subgraph);

}  // namespace ferrule::opencl
