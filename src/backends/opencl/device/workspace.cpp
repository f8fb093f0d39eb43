#include "device/workspace.h"

#include <algorithm>
#include <utility>

namespace ferrule::opencl {

Workspace::~Workspace() {
  if (!mapping_) return;
  clEnqueueUnmapMemObject(device_.queue(), border(), mapping_, 0, nullptr, nullptr);
  clFinish(device_.queue());
}

void Workspace::reserve(size_t arena_bytes, size_t border_bytes) {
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
  if (border_bytes > border_bytes_) {
    unmap_border(device_.queue());
    check(clFinish(device_.queue()), "finish its work");
    grow(border_, border_bytes_, border_bytes, device_.traits().shares_memory ? CL_MEM_ALLOC_HOST_PTR : 0);
  }
}

std::byte* Workspace::mapped_border() {
  if (!mapping_) {
    map_border(device_.queue());
    check(clFinish(device_.queue()), "map a buffer");
  }
  return static_cast<std::byte*>(mapping_);
}

void Workspace::unmap_border(cl_command_queue queue) {
  if (!mapping_) return;
  check(clEnqueueUnmapMemObject(queue, border(), std::exchange(mapping_, nullptr), 0, nullptr, nullptr),
        "unmap a buffer");
}

void Workspace::map_border(cl_command_queue queue) {
  mapping_ = create("map a buffer", clEnqueueMapBuffer, queue, border(), CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 0,
                    border_bytes_, 0, nullptr, nullptr);
}

}  // namespace ferrule::opencl
