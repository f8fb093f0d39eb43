#pragma once

#include <optional>

#include "device/device.h"

namespace ferrule::opencl {

/// A part of a kernel's grid, with the arguments that the kernel has now.
struct NdRange {
  cl_kernel kernel;
  Grid offset;
  Grid items;
  Grid group;
};

/// Launches that the driver has recorded, through `cl_khr_command_buffer`, and that one call starts again.
class CommandBuffer {
 public:
  /// For the device's usual queue. None if the driver lacks the extension, or will not record these.
  static std::optional<CommandBuffer> record(const Device& device, std::span<const NdRange> ranges);

  /// Whether the driver took it. If not, nothing has started.
  bool enqueue() const { return enqueue_(0, nullptr, handle_.get(), 0, nullptr, nullptr) == CL_SUCCESS; }

 private:
  // The extension's types have changed their names between versions of its header, so they are spelled out here.
  using Enqueue = cl_int(CL_API_CALL*)(cl_uint, cl_command_queue*, void*, cl_uint, const cl_event*, cl_event*);

  std::shared_ptr<void> handle_;
  Enqueue enqueue_ = nullptr;
};

}  // namespace ferrule::opencl
