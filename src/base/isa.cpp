#include "base/isa.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/fail.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace ferrule {
namespace {

constexpr std::array<std::string_view, 9> kNames{"portable",   "avx2", "avxvnni", "avx512",  "avx512vnni",
                                                 "avx512bf16", "neon", "neondot", "neoni8mm"};

#if defined(__x86_64__)
/// Not every supported compiler's __builtin_cpu_supports knows this feature.
bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) && (eax & 1U << 4);
}
#endif

}  // namespace

std::string_view name_of(Isa isa) { return kNames[static_cast<size_t>(isa)]; }

std::vector<Isa> available_isas() {
  std::vector<Isa> isas{Isa::Portable};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return isas;
  isas.push_back(Isa::Avx2);
  if (has_avx_vnni()) isas.push_back(Isa::AvxVnni);
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return isas;
  }
  isas.push_back(Isa::Avx512);
  if (!__builtin_cpu_supports("avx512vnni")) return isas;
  isas.push_back(Isa::Avx512Vnni);
  if (__builtin_cpu_supports("avx512bf16")) isas.push_back(Isa::Avx512Bf16);
#elif defined(__aarch64__)
  isas.push_back(Isa::Neon);
  if (!(getauxval(AT_HWCAP) & HWCAP_ASIMDDP) || !(getauxval(AT_HWCAP) & HWCAP_ASIMDHP)) return isas;
  isas.push_back(Isa::NeonDot);
  if (getauxval(AT_HWCAP2) & HWCAP2_I8MM) isas.push_back(Isa::NeonI8mm);
#endif
  return isas;
}

Isa chosen_isa() {
  std::vector<Isa> isas = available_isas();
  if (const char* cap = std::getenv("FERRULE_ISA"); cap && *cap) {
    const auto* name = std::find(kNames.begin(), kNames.end(), cap);
    require(name != kNames.end(), "FERRULE_ISA is '", cap, "', which is none of ", kNames);
    std::erase_if(isas, [&](Isa isa) { return static_cast<int>(isa) > name - kNames.begin(); });
  }
  return isas.back();
}

}  // namespace ferrule
