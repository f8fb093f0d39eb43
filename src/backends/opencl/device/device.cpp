#include "device/device.h"

#include <algorithm>
#include <cstring>
#include <thread>
#include <tuple>

namespace ferrule::opencl {
namespace {

constexpr std::string_view kNeeds =
    "OpenCL 1.2, a compiler, 64-bit integers, little-endian IEEE floats and 1024 bytes of arguments";
/// Drivers use the host's memory in place only if it starts on a page and fills whole cache lines.
constexpr size_t kPage = 4096;
constexpr int64_t kCacheLine = 64;

/// Calls one of the functions that list handles. They report an empty list as an error, and a broken driver counts as
/// one with no devices.
template <class Handle, class Function, class... Arguments>
std::vector<Handle> list(Function function, Arguments... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Handle> handles(count);
  if (function(arguments..., count, handles.data(), nullptr) != CL_SUCCESS) return {};
  return handles;
}

/// The embedded profile makes 64-bit integers, infinities and rounding to nearest optional. A device that cannot answer
/// must not hide the others.
bool is_usable(cl_device_id device) try {
  constexpr cl_device_fp_config kFloats = CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
  const bool has_long =
      fact<std::string>(device, CL_DEVICE_PROFILE) == "FULL_PROFILE" || has_extension(device, "cles_khr_int64");
  DeviceTraits::of(device, Settings({}), Precision::Exact);
  return fact<std::string>(device, CL_DEVICE_VERSION) >= "OpenCL 1.2" && has_long &&
         (fact<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & kFloats) == kFloats &&
         fact<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) && fact<cl_bool>(device, CL_DEVICE_AVAILABLE) &&
         fact<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) &&
         fact<size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE) >= 1024;
} catch (const Error&) {
  return false;
}

std::vector<cl_device_id> usable_devices() {
  load_opencl();
  const auto platforms = list<cl_platform_id>(clGetPlatformIDs);
  if (platforms.empty()) fail("no OpenCL driver is installed; the GPU's maker supplies one");
  std::vector<cl_device_id> devices;
  for (const cl_platform_id platform : platforms) {
    std::ranges::copy_if(list<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL), std::back_inserter(devices),
                         is_usable);
  }
  if (devices.empty()) fail("the OpenCL drivers find no device with ", kNeeds);
  std::ranges::stable_partition(devices, is_gpu);
  return devices;
}

cl_channel_type channel_type_of(DataType type) {
  switch (type) {
    case DataType::Float32: return CL_FLOAT;
    case DataType::Float16: return CL_HALF_FLOAT;
    case DataType::Int16: return CL_SIGNED_INT16;
    case DataType::Int32: return CL_SIGNED_INT32;
    default: return CL_UNSIGNED_INT16;
  }
}

/// A driver may use a buffer's memory for a while after its release, and says when it has finished.
void keep_until_deleted(cl_mem buffer, std::shared_ptr<void> lender, std::shared_ptr<void> memory) {
  // The memory goes first, since freeing it may need the allocator.
  struct Loan {
    std::shared_ptr<void> lender;
    std::shared_ptr<void> memory;
  };
  auto kept = std::make_unique<Loan>(Loan{std::move(lender), std::move(memory)});
  const auto free = [](cl_mem /*buffer*/, void* pointer) { delete static_cast<Loan*>(pointer); };
  check(clSetMemObjectDestructorCallback(buffer, free, kept.get()), "watch a buffer");
  std::ignore = kept.release();
}

}  // namespace

std::vector<std::string> describe_devices() {
  std::vector<std::string> lines;
  for (const cl_device_id device : usable_devices()) {
    lines.push_back(text(lines.size(), ": ", fact<std::string>(device, CL_DEVICE_NAME),
                         is_gpu(device) ? " (GPU, " : " (", fact<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS),
                         " compute units, ", fact<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE) >> 20, " MiB, driver ",
                         fact<std::string>(device, CL_DRIVER_VERSION), ")"));
  }
  return lines;
}

Device::Device(const Settings& settings, const BackendOptions& options, Precision precision)
    : lender_(std::make_shared<Lender>(Lender{options.allocator})) {
  load_opencl();
  if (options.queue) {
    if (settings.device) fail("a queue has its own device, so none can be chosen");
    adopt(static_cast<cl_command_queue>(options.queue));
  } else {
    const std::vector<cl_device_id> devices = usable_devices();
    const size_t index = settings.device.value_or(0);
    if (index >= devices.size()) fail("there is no device ", index, "; the last is ", devices.size() - 1);
    id_ = devices[index];
    context_.reset(create("open the device", clCreateContext, nullptr, 1, &id_, nullptr, nullptr));
    queue_.reset(create("make a queue", clCreateCommandQueue, context(), id_, 0));
  }
  timing_queue_.reset(create("make a queue", clCreateCommandQueue, context(), id_, CL_QUEUE_PROFILING_ENABLE));
  traits_ = DeviceTraits::of(id_, settings, precision);
}

/// A driver may delete buffers on a thread of its own. The caller expects its memory back once its models are gone.
Device::~Device() {
  constexpr int kMostMilliseconds = 1000;
  for (int waited = 0; waited < kMostMilliseconds && lender_.use_count() > 1; ++waited) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void Device::adopt(cl_command_queue queue) {
  check(clRetainCommandQueue(queue), "take the caller's queue");
  queue_.reset(queue);
  const auto properties = query<cl_command_queue_properties>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) fail("the queue must run its commands in order");
  id_ = query<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
  if (!is_usable(id_)) fail("the queue's device must have ", kNeeds);
  const auto context = query<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  check(clRetainContext(context), "take the caller's context");
  context_.reset(context);
}

std::string Device::identity() const {
  const auto platform = fact<cl_platform_id>(id_, CL_DEVICE_PLATFORM);
  std::string names = query<std::string>(clGetPlatformInfo, platform, CL_PLATFORM_VERSION);
  for (const cl_device_info name : {CL_DEVICE_VENDOR, CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION}) {
    names += "; " + fact<std::string>(id_, name);
  }
  return names;
}

Buffer Device::allocate(size_t bytes, cl_mem_flags flags) const {
  return make_buffer(bytes, CL_MEM_READ_WRITE | flags, nullptr);
}

Buffer Device::upload(const void* contents, size_t bytes) const {
  return make_buffer(bytes, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, contents);
}

Buffer Device::make_buffer(size_t bytes, cl_mem_flags flags, const void* contents) const {
  if (bytes > traits_.largest_buffer) {
    fail("the model needs a buffer of ", bytes, " bytes, and the device allows ", traits_.largest_buffer);
  }
  void* host = const_cast<void*>(contents);
  std::shared_ptr<void> callers;
  if (lender_->allocator) {
    const size_t room = round_up(static_cast<int64_t>(bytes), kCacheLine);
    callers = lender_->allocator->allocate(room, kPage);
    if (!callers) fail("the allocator is out of memory: it cannot give ", room, " bytes");
    host = contents ? std::memcpy(callers.get(), contents, bytes) : callers.get();
    flags = (flags & (CL_MEM_READ_ONLY | CL_MEM_READ_WRITE)) | CL_MEM_USE_HOST_PTR;
    bytes = room;
  }
  Buffer buffer(create(text("allocate ", bytes, " bytes"), clCreateBuffer, context(), flags, bytes, host),
                clReleaseMemObject);
  if (callers) keep_until_deleted(buffer.get(), lender_, callers);
  return buffer;
}

Buffer Device::image_of(const Buffer& buffer, DataType type) const {
  const cl_image_format format{CL_RGBA, channel_type_of(type)};
  const size_t texels = query<size_t>(clGetMemObjectInfo, buffer.get(), CL_MEM_SIZE) / (4 * bit_width(type) / 8);
  if (texels > static_cast<size_t>(traits_.most_texels)) return {};
  cl_image_desc description{.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = texels};
  description.buffer = buffer.get();
  const cl_mem image = clCreateImage(context(), CL_MEM_READ_ONLY, &format, &description, nullptr, nullptr);
  return image ? Buffer(image, [buffer](cl_mem made) { clReleaseMemObject(made); }) : nullptr;
}

void Device::check_buffer(cl_mem buffer, size_t bytes, bool is_written) const {
  if (query<cl_context>(clGetMemObjectInfo, buffer, CL_MEM_CONTEXT) != context()) {
    fail("a device tensor's cl_mem must belong to the context of the queue in BackendOptions");
  }
  // Some drivers would let a kernel break these promises, and others would give it wrong numbers in silence.
  const auto flags = query<cl_mem_flags>(clGetMemObjectInfo, buffer, CL_MEM_FLAGS);
  if (flags & CL_MEM_WRITE_ONLY) fail("a device tensor's cl_mem must not be write-only");
  if (is_written && (flags & CL_MEM_READ_ONLY)) fail("an output's cl_mem must not be read-only");
  const auto room = query<size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE);
  if (room < bytes) fail("a device tensor of ", bytes, " bytes has a cl_mem of only ", room);
}

}  // namespace ferrule::opencl
