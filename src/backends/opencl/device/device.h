#pragma once

#include "device/traits.h"

namespace ferrule::opencl {

/// A line about each usable device, GPUs first. Fails, and says what is missing, if there is none.
std::vector<std::string> describe_devices();

/// An open device, with its queues and its source of memory.
class Device {
 public:
  Device(const Settings& settings, const BackendOptions& options, Precision precision);
  Device(const Device&) = delete;
  ~Device();

  cl_device_id id() const { return id_; }
  cl_context context() const { return context_.get(); }
  cl_command_queue queue() const { return queue_.get(); }
  /// Timing slows some drivers down, so it has a queue of its own.
  cl_command_queue timing_queue() const { return timing_queue_.get(); }
  const DeviceTraits& traits() const { return traits_; }
  /// The names and versions of the device and its driver.
  std::string identity() const;

  /// `flags` may ask for memory that the host can map cheaply.
  Buffer allocate(size_t bytes, cl_mem_flags flags = 0) const;
  Buffer upload(const void* contents, size_t bytes) const;
  /// The buffer's memory as a row of texels, each with four elements of that type. Null if the device refuses.
  Buffer image_of(const Buffer& buffer, DataType type) const;
  /// Fails unless the caller's handle is a buffer of this context with that much room, which kernels may use.
  void check_buffer(cl_mem buffer, size_t bytes, bool is_written) const;

 private:
  /// Shared with each buffer on the caller's memory, until the driver has deleted it.
  struct Lender {
    std::shared_ptr<Allocator> allocator;
  };

  void adopt(cl_command_queue queue);
  Buffer make_buffer(size_t bytes, cl_mem_flags flags, const void* contents) const;

  cl_device_id id_ = nullptr;
  ContextHandle context_;
  Queue queue_;
  Queue timing_queue_;
  DeviceTraits traits_{};
  std::shared_ptr<Lender> lender_;
};

}  // namespace ferrule::opencl
