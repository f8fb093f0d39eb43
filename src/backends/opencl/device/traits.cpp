#include "device/traits.h"

#include <algorithm>
#include <bit>

namespace ferrule::opencl {
namespace {

constexpr size_t kLargestGroup = 256;
/// The most local memory that a kernel with a group of any size takes for a work-item: a product's shared sums.
constexpr size_t kLocalBytesOfAnItem = 64;

Family family_of(cl_device_id device) {
  if (!is_gpu(device)) return Family::Cpu;
  const std::string names = fact<std::string>(device, CL_DEVICE_VENDOR) + fact<std::string>(device, CL_DEVICE_NAME);
  for (const auto& [word, family] : {std::pair{"QUALCOMM", Family::Adreno},
                                     {"Adreno", Family::Adreno},
                                     {"Mali", Family::Mali},
                                     {"NVIDIA", Family::Nvidia},
                                     {"Advanced Micro", Family::Amd},
                                     {"AMD", Family::Amd},
                                     {"Intel", Family::Intel}}) {
    if (names.find(word) != std::string::npos) return family;
  }
  return Family::Other;
}

struct Defaults {
  Variant variant;
  /// How many work-items fill a compute unit.
  int64_t items;
};

/// The variants are those that LiteRT's GPU delegate and CLBlast's tuned settings have for each family.
Defaults defaults_of(Family family) {
  switch (family) {
    case Family::Adreno: return {Variant::Images, 2048};  // At least 16 waves of 128.
    case Family::Nvidia:
    case Family::Amd: return {Variant::Local, 512};
    case Family::Intel: return {Variant::Subgroups, 64};  // It counts each small execution unit.
    case Family::Mali:                                    // Its local memory is only global memory.
    case Family::Other: return {Variant::Registers, 512};
    case Family::Cpu: break;
  }
  return {Variant::Registers, 4};
}

Subgroups subgroups_of(cl_device_id device) {
  if (has_extension(device, "cl_intel_subgroups") && has_extension(device, "cl_intel_required_subgroup_size")) {
    return Subgroups::Intel;
  }
  return has_extension(device, "cl_khr_subgroups") ? Subgroups::Khronos : Subgroups::None;
}

/// The narrowest leaves a work-item most registers: with 16 in place of 8, a tile of 8 x 4 spills on an Iris Xe.
int64_t subgroup_size_of(cl_device_id device) {
  constexpr cl_device_info kIntelSizes = 0x4108;
  if (subgroups_of(device) != Subgroups::Intel) return 16;
  return std::ranges::count(fact<std::array<size_t, 8>>(device, kIntelSizes), 8) > 0 ? 8 : 16;
}

DotInstruction dot_of(cl_device_id device) {
  if (has_extension(device, "cl_khr_integer_dot_product")) return DotInstruction::Khronos;
  if (has_extension(device, "cl_arm_integer_dot_product_int8")) return DotInstruction::Arm;
  return has_extension(device, "cl_nv_device_attribute_query") ? DotInstruction::Nvidia : DotInstruction::Emulated;
}

}  // namespace

bool is_gpu(cl_device_id device) { return fact<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU; }

DeviceTraits DeviceTraits::of(cl_device_id device, const Settings& settings, Precision precision) {
  const Family family = settings.family.value_or(family_of(device));
  const Defaults defaults = defaults_of(family);
  const auto local_bytes = static_cast<size_t>(fact<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE));
  const size_t largest_group =
      std::min({fact<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE), local_bytes / kLocalBytesOfAnItem, kLargestGroup});
  const bool has_images = fact<cl_bool>(device, CL_DEVICE_IMAGE_SUPPORT);
  DeviceTraits traits{
      .shares_memory = fact<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) && settings.family != Family::Nvidia,
      .occupancy = settings.occupancy.value_or(defaults.items * fact<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)),
      .largest_group = static_cast<int64_t>(std::bit_floor(largest_group)),
      .local_bytes = static_cast<int64_t>(local_bytes),
      .largest_buffer = fact<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .most_texels = has_images ? static_cast<int64_t>(fact<size_t>(device, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE)) : 0,
      // The specification allows 128 arguments with 1024 bytes, and never more than 255. Ours take under 8 bytes each.
      .most_arguments = std::min<size_t>(fact<size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE) / 8, 255),
      .subgroups = subgroups_of(device),
      .subgroup_size = subgroup_size_of(device),
      .dot = dot_of(device),
      .multiplies_halves = precision == Precision::Fast && settings.halves && has_extension(device, "cl_khr_fp16"),
      .variant = settings.variant.value_or(defaults.variant),
      .is_variant_forced = settings.variant.has_value()};

  // What has never run anywhere is no default: Arm's and NVIDIA's instructions, and subgroups of an unknown size.
  traits.prefers_dot = settings.dot.value_or(traits.dot == DotInstruction::Khronos || family == Family::Intel);
  if (settings.dot == false) traits.dot = DotInstruction::None;
  if (settings.variant) {
    if (!traits.offers(traits.variant)) fail("the device has no ", kVariantNames[static_cast<size_t>(traits.variant)]);
  } else if (!traits.offers(traits.variant) ||
             (traits.variant == Variant::Subgroups && traits.subgroups != Subgroups::Intel)) {
    traits.variant = Variant::Registers;
  }
  // Every family but Intel's takes the form for subgroups of an unknown size.
  if (traits.subgroups == Subgroups::Intel && family != Family::Intel && family != Family::Cpu) {
    traits.subgroups = Subgroups::Khronos;
  }
  return traits;
}

bool DeviceTraits::offers(Variant wanted) const {
  if (wanted == Variant::Images) return most_texels > 0;
  return wanted != Variant::Subgroups || subgroups != Subgroups::None;
}

}  // namespace ferrule::opencl
