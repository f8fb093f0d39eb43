#include "base/core_identity.h"

#include <algorithm>
#include <array>

#include "base/text.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ferrule {
namespace {

struct ArmCore {
  /// The implementer's number, and then the part's three digits.
  uint32_t model;
  const char* name;
  CoreKind kind = CoreKind::Any;
};

// The Cortex-A510 and A520 run in order too, but load 128 bits beside a multiplication.
// clang-format off
constexpr ArmCore kArmCores[] = {
    {0x41D03, "Cortex-A53", CoreKind::CortexA53},      {0x41D04, "Cortex-A35", CoreKind::CortexA53},
    {0x51801, "Kryo 2 Silver", CoreKind::CortexA53},   {0x41D05, "Cortex-A55", CoreKind::CortexA55},
    {0x51803, "Kryo 3 Silver", CoreKind::CortexA55},   {0x51805, "Kryo 4 Silver", CoreKind::CortexA55},
    {0x41D46, "Cortex-A510"}, {0x41D80, "Cortex-A520"}, {0x41D07, "Cortex-A57"}, {0x41D08, "Cortex-A72"},
    {0x41D09, "Cortex-A73"},  {0x41D0A, "Cortex-A75"},  {0x41D0B, "Cortex-A76"}, {0x41D0D, "Cortex-A77"},
    {0x41D41, "Cortex-A78"},  {0x41D42, "Cortex-A78AE"}, {0x41D44, "Cortex-X1"}, {0x41D0C, "Neoverse N1"},
    {0x41D47, "Cortex-A710", CoreKind::FastBfloat16},  {0x41D4D, "Cortex-A715", CoreKind::FastBfloat16},
    {0x41D81, "Cortex-A720", CoreKind::FastBfloat16},  {0x41D48, "Cortex-X2", CoreKind::FastBfloat16},
    {0x41D4E, "Cortex-X3", CoreKind::FastBfloat16},    {0x41D82, "Cortex-X4", CoreKind::FastBfloat16},
    {0x41D40, "Neoverse V1", CoreKind::FastBfloat16},  {0x41D4F, "Neoverse V2", CoreKind::FastBfloat16},
    {0x41D49, "Neoverse N2", CoreKind::FastBfloat16},
};
// clang-format on

}  // namespace

CoreTraits identify_arm_core(uint64_t midr) {
  const uint64_t implementer = midr >> 24 & 0xFF;
  const uint64_t part = midr >> 4 & 0xFFF;
  const auto* core = std::ranges::find(kArmCores, implementer << 12 | part, &ArmCore::model);
  if (core == std::end(kArmCores)) return {text("Arm core ", part, " of implementer ", implementer)};
  CoreTraits traits{core->name, core->kind};
  if (core->kind == CoreKind::CortexA53 || core->kind == CoreKind::CortexA55) traits.level2_bytes = 128 << 10;
  return traits;
}

CoreTraits identify_x86_core() {
#if defined(__x86_64__)
  std::array<uint32_t, 4> vendor{};
  __cpuid(0, vendor[0], vendor[1], vendor[2], vendor[3]);
  // Sapphire Rapids takes twice as long over bfloat16 as over float32, and Zen 4 half as long.
  return {.kind = vendor[1] == signature_AMD_ebx ? CoreKind::FastBfloat16 : CoreKind::Any};
#else
  return {};
#endif
}

std::string brand_of_own_core() {
  std::array<uint32_t, 13> words{};
#if defined(__x86_64__)
  for (size_t k = 0; k < 3; ++k) {
    __get_cpuid(0x80000002 + k, &words[4 * k], &words[4 * k + 1], &words[4 * k + 2], &words[4 * k + 3]);
  }
#endif
  std::string name(reinterpret_cast<const char*>(words.data()));
  return name.erase(name.find_last_not_of(' ') + 1).erase(0, name.find_first_not_of(' '));
}

}  // namespace ferrule
