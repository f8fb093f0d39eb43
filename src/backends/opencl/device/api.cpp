#include "device/api.h"

namespace ferrule::opencl {
namespace {

std::string_view meaning_of(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE: return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "the device is out of memory";
    case CL_OUT_OF_RESOURCES: return "the device is out of memory or other resources";
    case CL_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case CL_INVALID_BUFFER_SIZE: return "the device allows no buffer of that size";
    case CL_INVALID_MEM_OBJECT: return "it is no buffer";
    case CL_INVALID_COMMAND_QUEUE: return "the queue is not valid";
    default: return "see CL/cl.h";
  }
}

}  // namespace

void check(cl_int status, std::string_view action) {
  if (status != CL_SUCCESS) fail("OpenCL failed to ", action, " (error ", status, "): ", meaning_of(status));
}

bool has_extension(cl_device_id device, std::string_view name) {
  return text(" ", fact<std::string>(device, CL_DEVICE_EXTENSIONS), " ").find(text(" ", name, " ")) !=
         std::string::npos;
}

double seconds_of(std::span<const Event> events) {
  cl_ulong nanoseconds = 0;
  for (const Event& event : events) {
    const auto at = [&](cl_profiling_info moment) {
      return query<cl_ulong>(clGetEventProfilingInfo, event.get(), moment);
    };
    if (event) nanoseconds += at(CL_PROFILING_COMMAND_END) - at(CL_PROFILING_COMMAND_START);
  }
  return static_cast<double>(nanoseconds) * 1e-9;
}

}  // namespace ferrule::opencl
