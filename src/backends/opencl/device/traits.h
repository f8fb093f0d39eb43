#pragma once

#include "device/api.h"
#include "settings.h"

namespace ferrule::opencl {

/// Instructions that add up four products of bytes. kernels/product_accumulators.cl has the same numbers. Some
/// compilers, such as Intel's, turn the emulation into such an instruction.
enum class DotInstruction : uint8_t { None, Khronos, Arm, Nvidia, Emulated };

enum class Subgroups : uint8_t {
  None,
  /// Of a size that the compiler picks.
  Khronos,
  /// Of the size that a kernel asks for.
  Intel,
};

/// What decides which kernels run, and how their work is cut up.
struct DeviceTraits {
  /// The settings take the place of what the device says. Fails if they ask for what it lacks.
  static DeviceTraits of(cl_device_id device, const Settings& settings, Precision precision);

  bool offers(Variant wanted) const;

  /// Whether the host and the device work in the same memory.
  bool shares_memory;
  /// How many work-items keep it busy.
  int64_t occupancy;
  /// The most work-items that any kernel here has in a group. A power of two.
  int64_t largest_group;
  int64_t local_bytes;
  uint64_t largest_buffer;
  /// Of an image that is made of a buffer; 0 if it has no images.
  int64_t most_texels;
  size_t most_arguments;
  Subgroups subgroups;
  /// The size that kernels ask for, or that they hope for.
  int64_t subgroup_size;
  DotInstruction dot;
  /// Whether products may compute in float16.
  bool multiplies_halves;

  /// What products use until they are tuned.
  Variant variant;
  bool prefers_dot;
  /// Whether the settings chose the variant. It then serves every product that it can, and nothing takes its place.
  bool is_variant_forced;
};

bool is_gpu(cl_device_id device);

}  // namespace ferrule::opencl
