#pragma once

#include <array>
#include <memory>
#include <type_traits>

#include "basics.h"
#include "device/loader.h"

// OpenCL's C interface, with handles that release themselves and errors that throw.
namespace ferrule::opencl {

template <auto& Release>
struct Releaser {
  void operator()(auto* handle) const { Release(handle); }
};
template <class Handle, auto& Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;

using ContextHandle = Owned<cl_context, clReleaseContext>;
using Queue = Owned<cl_command_queue, clReleaseCommandQueue>;
using Program = Owned<cl_program, clReleaseProgram>;
using Kernel = Owned<cl_kernel, clReleaseKernel>;
using Event = Owned<cl_event, clReleaseEvent>;
using Buffer = std::shared_ptr<std::remove_pointer_t<cl_mem>>;

/// Work-items along each dimension.
using Grid = std::array<size_t, 3>;

/// Throws an Error unless `status` is success. `action` completes "OpenCL failed to".
void check(cl_int status, std::string_view action);

/// Calls a function that returns an object, and whose last parameter takes the status.
template <class Function, class... Arguments>
auto create(std::string_view action, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto created = function(arguments..., &status);
  check(status, action);
  return created;
}

/// Calls one of the clGet...Info functions.
template <class Result, class Function, class... Arguments>
Result query(Function function, Arguments... arguments) {
  Result result{};
  if constexpr (std::is_same_v<Result, std::string>) {
    size_t size = 0;
    check(function(arguments..., 0, nullptr, &size), "answer a query");
    result.resize(size);
    check(function(arguments..., size, result.data(), nullptr), "answer a query");
    result.erase(result.find_last_not_of(std::string_view(" \0", 2)) + 1);
  } else {
    check(function(arguments..., sizeof(Result), &result, nullptr), "answer a query");
  }
  return result;
}

template <class Result>
Result fact(cl_device_id device, cl_device_info name) {
  return query<Result>(clGetDeviceInfo, device, name);
}

bool has_extension(cl_device_id device, std::string_view name);

/// How long finished commands took on the device. Their queue must be one that times commands. Null ones count for 0.
double seconds_of(std::span<const Event> events);

}  // namespace ferrule::opencl
