#include "device/command_buffer.h"

namespace ferrule::opencl {
namespace {

using SyncPoint = cl_uint;
using Create = void*(CL_API_CALL*)(cl_uint, const cl_command_queue*, const cl_ulong*, cl_int*);
using Act = cl_int(CL_API_CALL*)(void*);
using AddKernel = cl_int(CL_API_CALL*)(void*, cl_command_queue, const cl_ulong*, cl_kernel, cl_uint, const size_t*,
                                       const size_t*, const size_t*, cl_uint, const SyncPoint*, SyncPoint*, void**);

template <class Function>
Function find(const Device& device, const char* name) {
  const auto platform = fact<cl_platform_id>(device.id(), CL_DEVICE_PLATFORM);
  return reinterpret_cast<Function>(clGetExtensionFunctionAddressForPlatform(platform, name));
}

}  // namespace

std::optional<CommandBuffer> CommandBuffer::record(const Device& device, std::span<const NdRange> ranges) {
  if (ranges.empty() || !has_extension(device.id(), "cl_khr_command_buffer")) return std::nullopt;
  const auto make = find<Create>(device, "clCreateCommandBufferKHR");
  const auto add = find<AddKernel>(device, "clCommandNDRangeKernelKHR");
  const auto finalize = find<Act>(device, "clFinalizeCommandBufferKHR");
  const auto release = find<Act>(device, "clReleaseCommandBufferKHR");
  CommandBuffer buffer;
  buffer.enqueue_ = find<Enqueue>(device, "clEnqueueCommandBufferKHR");
  if (!make || !add || !finalize || !release || !buffer.enqueue_) return std::nullopt;

  const cl_command_queue queue = device.queue();
  cl_int status = CL_SUCCESS;
  void* handle = make(1, &queue, nullptr, &status);
  if (status != CL_SUCCESS) return std::nullopt;
  buffer.handle_.reset(handle, release);
  // Early versions of the extension do not promise the queue's order, so each launch waits for the one before.
  std::optional<SyncPoint> last;
  for (const auto& [kernel, offset, items, group] : ranges) {
    SyncPoint next = 0;
    status = add(handle, nullptr, nullptr, kernel, 3, offset.data(), items.data(), group.data(), last ? 1 : 0,
                 last ? &*last : nullptr, &next, nullptr);
    if (status != CL_SUCCESS) return std::nullopt;
    last = next;
  }
  return finalize(handle) == CL_SUCCESS ? std::optional(buffer) : std::nullopt;
}

}  // namespace ferrule::opencl
