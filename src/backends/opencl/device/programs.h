#pragma once

#include <array>
#include <map>
#include <mutex>

#include "device/device.h"
#include "device/disk_cache.h"

namespace ferrule::opencl {

/// Work-items along each dimension.
using Grid = std::array<size_t, 3>;

/// Says which program: a file in kernels/, and the lines that are generated for it.
struct ProgramText {
  /// Without its extension.
  std::string file;
  std::string preamble;
  auto operator<=>(const ProgramText&) const = default;
};

/// A device's compiled programs and tuned work-group sizes, in memory and on disk. Any thread may use it.
class Programs {
 public:
  Programs(const Device& device, const std::string& cache_folder);

  /// A new instance of the program's one kernel, which so has arguments of its own.
  Kernel kernel(const ProgramText& program);

  /// `sizes` tell the launches of one program apart.
  std::optional<Grid> tuned_group(const ProgramText& program, const std::string& sizes);
  /// Fails if it cannot be written.
  void keep_tuned_group(const ProgramText& program, const std::string& sizes, const Grid& group);

 private:
  struct Built {
    Program program;
    std::string digest;
  };

  const Built& built(const ProgramText& program);
  std::string tuning_key(const ProgramText& program, const std::string& sizes);
  cl_int build(const Program& program) const;
  /// Null if the driver will not have it.
  Program from_binary(const std::string& binary) const;
  Program from_source(const std::string& source, const std::string& file) const;

  const Device& device_;
  DiskCache cache_;
  std::string options_;
  std::string identity_;
  std::mutex mutex_;
  std::map<ProgramText, Built> built_;
};

}  // namespace ferrule::opencl
