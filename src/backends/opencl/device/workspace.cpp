#include "device/workspace.h"

#include <algorithm>
#include <utility>

namespace ferrule::opencl {

Workspace::~Workspace() {
  if (!mapping_) return;
  clEnqueueUnmapMemObject(device_.queue(), mapped_buffer(), mapping_, 0, nullptr, nullptr);
  clFinish(device_.queue());
}

void Workspace::reserve(size_t arena_bytes, size_t transfer_bytes) {
  // What grows once tends to grow again.
  const auto give_up = [&](size_t& capacity, size_t needed) {
    ++generation_;
    const size_t generous = std::exchange(capacity, 0) / 4 * 5;
    return generous <= device_.traits().largest_buffer ? std::max(needed, generous) : needed;
  };
  if (arena_bytes > arena_bytes_) {
    const size_t bytes = give_up(arena_bytes_, arena_bytes);
    arena_.reset();
    arena_ = device_.allocate(bytes);
    arena_bytes_ = bytes;
  }
  if (transfer_bytes > transfer_bytes_) {
    unmap(device_.queue());
    check(clFinish(device_.queue()), "finish its work");
    const size_t bytes = give_up(transfer_bytes_, transfer_bytes);
    transfer_buffer_ = pinned_ = nullptr;
    transfer_buffer_ = device_.allocate(bytes, device_.traits().shares_memory ? CL_MEM_ALLOC_HOST_PTR : 0);
    if (!device_.traits().shares_memory) pinned_ = device_.allocate(bytes, CL_MEM_ALLOC_HOST_PTR);
    transfer_bytes_ = bytes;
  }
}

std::byte* Workspace::host_side() {
  if (!mapping_) {
    map(device_.queue());
    check(clFinish(device_.queue()), "map a buffer");
  }
  return static_cast<std::byte*>(mapping_);
}

Event Workspace::send(cl_command_queue queue, size_t bytes, bool timed) {
  cl_event event = nullptr;
  if (!pinned_) {
    unmap(queue);
  } else if (bytes > 0) {
    check(clEnqueueWriteBuffer(queue, transfer_buffer(), CL_FALSE, 0, bytes, host_side(), 0, nullptr,
                               timed ? &event : nullptr),
          "copy the inputs");
  }
  return Event(event);
}

Event Workspace::fetch(cl_command_queue queue, size_t offset, size_t bytes, bool timed) {
  cl_event event = nullptr;
  if (!pinned_) {
    if (transfer_bytes_ > 0) map(queue);
  } else if (bytes > 0) {
    check(clEnqueueReadBuffer(queue, transfer_buffer(), CL_FALSE, offset, bytes, host_side() + offset, 0, nullptr,
                              timed ? &event : nullptr),
          "copy the outputs");
  }
  return Event(event);
}

void Workspace::unmap(cl_command_queue queue) {
  if (!mapping_) return;
  check(clEnqueueUnmapMemObject(queue, mapped_buffer(), std::exchange(mapping_, nullptr), 0, nullptr, nullptr),
        "unmap a buffer");
}

void Workspace::map(cl_command_queue queue) {
  mapping_ = create("map a buffer", clEnqueueMapBuffer, queue, mapped_buffer(), CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 0,
                    transfer_bytes_, 0, nullptr, nullptr);
}

Buffer Workspace::allocate_state(size_t bytes) {
  ++generation_;
  std::erase_if(states_, [](const auto& entry) { return entry.second.expired(); });
  Buffer buffer = device_.allocate(bytes);
  states_[buffer.get()] = buffer;
  return buffer;
}

bool Workspace::is_state(const void* handle) const {
  const auto found = states_.find(handle);
  return found != states_.end() && !found->second.expired();
}

}  // namespace ferrule::opencl
