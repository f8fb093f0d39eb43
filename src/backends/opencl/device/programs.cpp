#include "device/programs.h"

#include <cstring>

namespace ferrule::opencl {
namespace {

/// A file of kernels/, with the files that it includes in their places.
std::string source_of(std::string_view file) {
  static const std::map<std::string_view, std::string_view> kFiles{
#include "kernel_files.inc"
  };
  constexpr std::string_view kInclude = "#include \"";
  std::string source(kFiles.at(file));
  for (size_t at = source.find(kInclude); at != std::string::npos; at = source.find(kInclude, at)) {
    const size_t name = at + kInclude.size();
    const size_t end = source.find('"', name);
    source.replace(at, end + 1 - at, source_of(source.substr(name, end - name)));
  }
  return source;
}

std::string options_for(const Device& device) {
  // Quantising divides, and then agrees with the host more often.
  const bool divides_exactly = query<cl_device_fp_config>(clGetDeviceInfo, device.id(), CL_DEVICE_SINGLE_FP_CONFIG) &
                               CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  return text("-cl-std=CL1.2 -w -DLARGEST_GROUP=", device.traits().largest_group,
              divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

/// Empty if the driver gives none, or if the caller's context has several devices and so several binaries.
std::string binary_of(const Program& program) {
  if (query<cl_uint>(clGetProgramInfo, program.get(), CL_PROGRAM_NUM_DEVICES) != 1) return {};
  std::string binary(query<size_t>(clGetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES), '\0');
  char* destination = binary.data();
  check(clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof(char*), &destination, nullptr), "save a program");
  return binary;
}

}  // namespace

Programs::Programs(const Device& device, const std::string& cache_folder)
    : device_(device), cache_(cache_folder), options_(options_for(device)), identity_(device.identity()) {}

cl_int Programs::build(const Program& program) const {
  const cl_device_id id = device_.id();
  return clBuildProgram(program.get(), 1, &id, options_.c_str(), nullptr, nullptr);
}

Program Programs::from_binary(const std::string& binary) const {
  const cl_device_id id = device_.id();
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  Program program(clCreateProgramWithBinary(device_.context(), 1, &id, &size, &bytes, nullptr, nullptr));
  if (program && build(program) != CL_SUCCESS) program.reset();
  return program;
}

Program Programs::from_source(const std::string& source, const std::string& file) const {
  const char* characters = source.c_str();
  Program program(create("take a program", clCreateProgramWithSource, device_.context(), 1, &characters, nullptr));
  const cl_int status = build(program);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail("the OpenCL driver cannot compile ", file, ":\n",
         query<std::string>(clGetProgramBuildInfo, program.get(), device_.id(), CL_PROGRAM_BUILD_LOG));
  }
  check(status, "compile " + file);
  return program;
}

const Programs::Built& Programs::built(const ProgramText& wanted) {
  const std::lock_guard lock(mutex_);
  if (const auto known = built_.find(wanted); known != built_.end()) return known->second;

  const std::string file = wanted.file + ".cl";
  const std::string source = source_of("common.cl") + source_of("elementwise.cl") + wanted.preamble + source_of(file);
  const std::string key = text(identity_, "\n", options_, "\n", source);
  const std::optional<std::string> binary = cache_.read("program", key);
  Program program = binary ? from_binary(*binary) : nullptr;
  if (!program) {
    program = from_source(source, file);
    // A cache that cannot be written costs time, and nothing else.
    const std::string fresh = cache_.folder().empty() ? "" : binary_of(program);
    if (!fresh.empty()) cache_.write("program", key, fresh);
  }
  return built_[wanted] = {std::move(program), digest(key)};
}

Kernel Programs::kernel(const ProgramText& program) {
  cl_kernel kernel = nullptr;
  check(clCreateKernelsInProgram(built(program).program.get(), 1, &kernel, nullptr), "make a kernel");
  return Kernel(kernel);
}

std::string Programs::tuning_key(const ProgramText& program, const std::string& sizes) {
  return text(identity_, "\n", built(program).digest, "\n", sizes);
}

std::optional<Grid> Programs::tuned_group(const ProgramText& program, const std::string& sizes) {
  const std::optional<std::string> bytes = cache_.read("tuning", tuning_key(program, sizes));
  if (!bytes || bytes->size() != sizeof(Grid)) return std::nullopt;
  Grid group;
  std::memcpy(group.data(), bytes->data(), sizeof(Grid));
  return group;
}

void Programs::keep_tuned_group(const ProgramText& program, const std::string& sizes, const Grid& group) {
  if (!cache_.write("tuning", tuning_key(program, sizes),
                    {reinterpret_cast<const char*>(group.data()), sizeof(Grid)})) {
    fail("tuning is kept in the cache, and the folder '", cache_.folder(), "' cannot be written");
  }
}

}  // namespace ferrule::opencl
