#pragma once

#include <mutex>

#include "device/device.h"

namespace ferrule::opencl {

/// The working memory that all of a device's plans share, since they take turns. It only ever grows.
class Workspace {
 public:
  explicit Workspace(const Device& device) : device_(device) {}
  Workspace(const Workspace&) = delete;
  ~Workspace();

  /// Held throughout a run, and for any of the calls below.
  std::mutex mutex;

  void reserve(size_t arena_bytes, size_t transfer_buffer_bytes);
  /// Changes whenever either buffer does.
  uint64_t generation() const { return generation_; }
  /// For the temporaries.
  cl_mem arena() const { return arena_.get(); }
  /// For the inputs and outputs. Where the host shares the device's memory, it stays mapped between runs.
  cl_mem transfer_buffer() const { return transfer_buffer_.get(); }

  /// The transfer_buffer as the host sees it. It waits only if the transfer buffer is not mapped yet.
  std::byte* mapped_transfer_buffer();
  /// These two only add to the queue.
  void unmap_transfer_buffer(cl_command_queue queue);
  void map_transfer_buffer(cl_command_queue queue);

 private:
  const Device& device_;
  Buffer arena_;
  Buffer transfer_buffer_;
  size_t arena_bytes_ = 0;
  size_t transfer_buffer_bytes_ = 0;
  void* mapping_ = nullptr;
  uint64_t generation_ = 0;
};

}  // namespace ferrule::opencl
