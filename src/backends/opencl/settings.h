#pragma once

#include <array>
#include <optional>

#include "basics.h"

namespace ferrule::opencl {

/// Devices that want the same kernels.
enum class Family : uint8_t { Adreno, Mali, Nvidia, Amd, Intel, Other, Cpu };

/// How the operands of a product reach the registers: see kernels/product.cl.
enum class Variant : uint8_t { Registers, Images, Subgroups, Local };
inline constexpr std::array<std::string_view, 4> kVariantNames{"registers", "images", "subgroups", "local"};

/// What docs/opencl.md lists.
struct Settings {
  /// Fails on a name or a value that it does not know.
  explicit Settings(const std::map<std::string, std::string>& given);

  std::optional<size_t> device;
  /// Empty for none.
  std::string cache;
  int64_t cache_mib = 256;
  /// About what a processor does while a GPU is woken and waited for.
  int64_t min_work = 5'000'000;
  std::optional<Family> family;
  std::optional<int64_t> occupancy;
  std::optional<Variant> variant;
  std::optional<bool> dot;
  bool halves = true;
  bool command_buffers = true;
  bool arena = true;
};

}  // namespace ferrule::opencl
