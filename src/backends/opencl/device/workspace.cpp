#include "device/workspace.h"

#include <algorithm>
#include <utility>

namespace ferrule::opencl {

Workspace::~Workspace() {
  if (!mapping_) return;
  clEnqueueUnmapMemObject(device_.queue(), transfer_buffer(), mapping_, 0, nullptr, nullptr);
  clFinish(device_.queue());
}

void Workspace::reserve(size_t arena_bytes, size_t transfer_buffer_bytes) {
  const auto grow = [&](Buffer& buffer, size_t& capacity, size_t bytes, cl_mem_flags flags) {
    ++generation_;
    // What grows once tends to grow again.
    const size_t generous = std::exchange(capacity, 0) / 4 * 5;
    if (generous <= device_.traits().largest_buffer) bytes = std::max(bytes, generous);
    buffer.reset();
    buffer = device_.allocate(bytes, flags);
    capacity = bytes;
  };
  if (arena_bytes > arena_bytes_) grow(arena_, arena_bytes_, arena_bytes, 0);
  if (transfer_buffer_bytes > transfer_buffer_bytes_) {
    unmap_transfer_buffer(device_.queue());
    check(clFinish(device_.queue()), "finish its work");
    grow(transfer_buffer_, transfer_buffer_bytes_, transfer_buffer_bytes,
         device_.traits().shares_memory ? CL_MEM_ALLOC_HOST_PTR : 0);
  }
}

std::byte* Workspace::mapped_transfer_buffer() {
  if (!mapping_) {
    map_transfer_buffer(device_.queue());
    check(clFinish(device_.queue()), "map a buffer");
  }
  return static_cast<std::byte*>(mapping_);
}

void Workspace::unmap_transfer_buffer(cl_command_queue queue) {
  if (!mapping_) return;
  check(clEnqueueUnmapMemObject(queue, transfer_buffer(), std::exchange(mapping_, nullptr), 0, nullptr, nullptr),
        "unmap a buffer");
}

void Workspace::map_transfer_buffer(cl_command_queue queue) {
  mapping_ = create("map a buffer", clEnqueueMapBuffer, queue, transfer_buffer(), CL_FALSE, CL_MAP_READ | CL_MAP_WRITE,
                    0, transfer_buffer_bytes_, 0, nullptr, nullptr);
}

}  // namespace ferrule::opencl
