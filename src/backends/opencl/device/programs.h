#pragma once

#include <map>
#include <mutex>

#include "device/device.h"
#include "device/disk_cache.h"

namespace ferrule::opencl {

/// Says which program: a file in kernels/, and the lines that are generated for it.
struct ProgramText {
  /// Without its extension.
  std::string file;
  std::string preamble;
  /// Whether it calls functions that OpenCL C 1.2 may lack.
  bool needs_newer_language = false;
  auto operator<=>(const ProgramText&) const = default;
};

/// The fastest way that was found to run a launch.
struct Tuning {
  /// See Launch::way.
  std::string way;
  Grid group;
};

/// A device's compiled programs and tunings, in memory and on disk. Any thread may use it.
class Programs {
 public:
  Programs(const Device& device, const Settings& settings);

  /// A new instance of the program's one kernel, which so has arguments of its own.
  Kernel kernel(const ProgramText& program);

  /// `sizes` tell the launches of one program apart.
  std::optional<Tuning> tuning(const ProgramText& program, const std::string& sizes);
  /// Fails if it cannot be written.
  void keep_tuning(const ProgramText& program, const std::string& sizes, const Tuning& tuning);

 private:
  struct Entry {
    /// Of the device, the options and the whole source.
    std::string digest;
    /// Null until it is wanted.
    Program program;
  };

  std::string options_for(const ProgramText& program) const;
  std::string key_of(const ProgramText& program) const;
  std::string tuning_key(const ProgramText& program, const std::string& sizes);
  Program compile(const ProgramText& program) const;
  cl_int build(const Program& program, const std::string& options) const;
  /// Null if the driver will not have it.
  Program from_binary(const std::string& binary, const std::string& options) const;
  Program from_source(const ProgramText& wanted, const std::string& options) const;

  const Device& device_;
  DiskCache cache_;
  std::string identity_;
  std::mutex mutex_;
  std::map<ProgramText, Entry> entries_;
};

}  // namespace ferrule::opencl
