#pragma once

#include "base/memory.h"
#include "runtime/plan/plan.h"

namespace ferrule {

/// The device whose memory holds a state; null for the host.
using StateKeeper = std::shared_ptr<backend::Context>;

/// The device that can keep a state between runs, because no task but its own touches the state's input or output.
StateKeeper keeper_of(const Program& program, size_t input, size_t output);
/// A task that would touch the value's elements in the host's memory; null if there is none.
const Task* find_host_task(const Program& program, const Value* value);

/// A dense tensor whose memory is kept from run to run. Resizing discards the elements.
struct HeldTensor {
  Binding binding;
  Buffer buffer;
  StateKeeper keeper;
  std::shared_ptr<void> device_memory;
  size_t device_bytes = 0;

  const Binding& resize(DataType type, const Shape& shape);
  const Binding& resize(DataType type, const Shape& shape, const StateKeeper& device);
  /// A view of the elements, or a copy if they are on a device.
  Tensor on_host(const ElementType& type) const;
};

}  // namespace ferrule
