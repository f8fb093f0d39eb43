#include "device/programs.h"

#include <sstream>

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

std::string source_of(const ProgramText& program) {
  return source_of("common.cl") + source_of("elementwise.cl") + program.preamble + source_of(program.file + ".cl");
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

Programs::Programs(const Device& device, const Settings& settings)
    : device_(device), cache_(settings.cache, settings.cache_mib), identity_(device.identity()) {}

std::string Programs::options_for(const ProgramText& program) const {
  const auto version = fact<std::string>(device_.id(), CL_DEVICE_VERSION);
  const char* newest = version >= "OpenCL 3" ? "3.0" : version >= "OpenCL 2" ? "2.0" : "1.2";
  // Quantising divides, and then agrees with the host more often.
  const bool divides_exactly =
      fact<cl_device_fp_config>(device_.id(), CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  return text("-cl-std=CL", program.needs_newer_language ? newest : "1.2",
              " -w -DLARGEST_GROUP=", device_.traits().largest_group,
              divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

std::string Programs::key_of(const ProgramText& program) const {
  return text(identity_, "\n", options_for(program), "\n", source_of(program));
}

cl_int Programs::build(const Program& program, const std::string& options) const {
  const cl_device_id id = device_.id();
  return clBuildProgram(program.get(), 1, &id, options.c_str(), nullptr, nullptr);
}

Program Programs::from_binary(const std::string& binary, const std::string& options) const {
  const cl_device_id id = device_.id();
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  Program program(clCreateProgramWithBinary(device_.context(), 1, &id, &size, &bytes, nullptr, nullptr));
  if (program && build(program, options) != CL_SUCCESS) program.reset();
  return program;
}

Program Programs::from_source(const ProgramText& wanted, const std::string& options) const {
  const std::string source = source_of(wanted);
  const char* characters = source.c_str();
  Program program(create("take a program", clCreateProgramWithSource, device_.context(), 1, &characters, nullptr));
  const cl_int status = build(program, options);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail("the OpenCL driver cannot compile ", wanted.file, ".cl:\n",
         query<std::string>(clGetProgramBuildInfo, program.get(), device_.id(), CL_PROGRAM_BUILD_LOG));
  }
  check(status, text("compile ", wanted.file, ".cl"));
  return program;
}

Program Programs::compile(const ProgramText& wanted) const {
  const std::string options = options_for(wanted);
  const std::string key = key_of(wanted);
  const std::optional<std::string> binary = cache_.read("program", key);
  if (Program program = binary ? from_binary(*binary, options) : nullptr) return program;
  Program program = from_source(wanted, options);
  // A cache that cannot be written costs time, and nothing else.
  const std::string fresh = cache_.folder().empty() ? "" : binary_of(program);
  if (!fresh.empty()) cache_.write("program", key, fresh);
  return program;
}

Kernel Programs::kernel(const ProgramText& wanted) {
  const std::lock_guard lock(mutex_);
  Program& program = entries_[wanted].program;
  if (!program) program = compile(wanted);
  cl_kernel kernel = nullptr;
  check(clCreateKernelsInProgram(program.get(), 1, &kernel, nullptr), "make a kernel");
  return Kernel(kernel);
}

std::string Programs::tuning_key(const ProgramText& program, const std::string& sizes) {
  const std::lock_guard lock(mutex_);
  std::string& known = entries_[program].digest;
  if (known.empty()) known = digest(key_of(program));
  return text(identity_, "\n", known, "\n", sizes);
}

std::optional<Tuning> Programs::tuning(const ProgramText& program, const std::string& sizes) {
  const std::optional<std::string> line = cache_.read("tuning", tuning_key(program, sizes));
  if (!line) return std::nullopt;
  Tuning kept{};
  std::istringstream words(*line);
  std::getline(words >> kept.group[0] >> kept.group[1] >> kept.group[2] >> std::ws, kept.way);
  return kept;
}

void Programs::keep_tuning(const ProgramText& program, const std::string& sizes, const Tuning& tuning) {
  const auto [x, y, z] = tuning.group;
  if (!cache_.write("tuning", tuning_key(program, sizes), text(x, " ", y, " ", z, " ", tuning.way))) {
    fail("tuning is kept in the cache, and the folder '", cache_.folder(), "' cannot be written");
  }
}

}  // namespace ferrule::opencl
