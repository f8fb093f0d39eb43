#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

// The plug-in does not link OpenCL, whose library has another name on each system, and may be missing. Within this
// namespace, each of its functions is hidden by a pointer of the same name.
namespace ferrule::opencl {

// clang-format off
#define FERRULE_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram) X(clCreateBuffer) X(clCreateCommandQueue) X(clCreateContext) X(clCreateImage) \
  X(clCreateKernelsInProgram) X(clCreateProgramWithBinary) X(clCreateProgramWithSource) X(clEnqueueCopyBuffer) \
  X(clEnqueueMapBuffer) X(clEnqueueNDRangeKernel) X(clEnqueueReadBuffer) X(clEnqueueUnmapMemObject) \
  X(clEnqueueWriteBuffer) X(clFinish) X(clFlush) X(clGetCommandQueueInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) \
  X(clGetEventProfilingInfo) X(clGetExtensionFunctionAddressForPlatform) X(clGetKernelWorkGroupInfo) \
  X(clGetMemObjectInfo) X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetProgramBuildInfo) X(clGetProgramInfo) \
  X(clReleaseCommandQueue) X(clReleaseContext) X(clReleaseEvent) X(clReleaseKernel) X(clReleaseMemObject) \
  X(clReleaseProgram) X(clRetainCommandQueue) X(clRetainContext) X(clSetKernelArg) \
  X(clSetMemObjectDestructorCallback)
// clang-format on

#define FERRULE_DECLARE(name) inline decltype(&::name) name = nullptr;
FERRULE_OPENCL_FUNCTIONS(FERRULE_DECLARE)
#undef FERRULE_DECLARE

/// Sets the pointers, once. Throws an Error if there is no library.
void load_opencl();

}  // namespace ferrule::opencl
