#pragma once

#include <map>
#include <mutex>

#include "device/device.h"

namespace ferrule::opencl {

/// The working memory that all of a device's plans share, since they take turns. It only ever grows.
///
/// Inputs and outputs pass through the transfer buffer. If the device shares the host's memory, the host maps that
/// between runs. If not, it has a pinned twin, which the device can copy to and from without the driver's help.
class Workspace {
 public:
  explicit Workspace(const Device& device) : device_(device) {}
  Workspace(const Workspace&) = delete;
  ~Workspace();

  /// Held throughout a run, and for any of the calls below.
  std::mutex mutex;

  void reserve(size_t arena_bytes, size_t transfer_bytes);
  /// Changes whenever a buffer is made, after which a handle may stand for other memory than it did.
  uint64_t generation() const { return generation_; }
  /// For the temporaries.
  cl_mem arena() const { return arena_.get(); }
  cl_mem transfer_buffer() const { return transfer_buffer_.get(); }

  /// Where the host writes inputs and reads outputs, at their offsets in the transfer buffer.
  std::byte* host_side();
  /// These two only add to the queue. They give the event of a copy if it is `timed`.
  Event send(cl_command_queue queue, size_t bytes, bool timed);
  Event fetch(cl_command_queue queue, size_t offset, size_t bytes, bool timed);

  /// Memory for a state, which lasts from run to run.
  Buffer allocate_state(size_t bytes);
  bool is_state(const void* handle) const;

 private:
  cl_mem mapped_buffer() const { return pinned_ ? pinned_.get() : transfer_buffer(); }
  void map(cl_command_queue queue);
  void unmap(cl_command_queue queue);

  const Device& device_;
  Buffer arena_;
  Buffer transfer_buffer_;
  Buffer pinned_;
  size_t arena_bytes_ = 0;
  size_t transfer_bytes_ = 0;
  void* mapping_ = nullptr;
  std::map<const void*, std::weak_ptr<void>> states_;
  uint64_t generation_ = 0;
};

}  // namespace ferrule::opencl
