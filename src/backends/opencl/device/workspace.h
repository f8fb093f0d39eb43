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

  void reserve(size_t arena_bytes, size_t border_bytes);
  /// Changes whenever either buffer does.
  uint64_t generation() const { return generation_; }
  /// For the temporaries.
  cl_mem arena() const { return arena_.get(); }
  /// For the inputs and outputs. Where the host shares the device's memory, it stays mapped between runs.
  cl_mem border() const { return border_.get(); }

  /// The border as the host sees it. It waits only if the border is not mapped yet.
  std::byte* mapped_border();
  /// These two only add to the queue.
  void unmap_border(cl_command_queue queue);
  void map_border(cl_command_queue queue);

 private:
  const Device& device_;
  Buffer arena_;
  Buffer border_;
  size_t arena_bytes_ = 0;
  size_t border_bytes_ = 0;
  void* mapping_ = nullptr;
  uint64_t generation_ = 0;
};

}  // namespace ferrule::opencl
