#include "base/isa.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/fail.h"
#include "base/made_once.h"
#include "base/system/processors.h"
#include "build_options.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ferrule {
namespace {

struct Definition {
  std::string_view name;
  /// The set that it adds to.
  Isa base;
  bool is_built = true;
};

constexpr std::array<Definition, kIsaCount> kDefinitions{{
    {"portable", Isa::Portable},
    {"avx2", Isa::Portable, FERRULE_WITH_AVX2},
    {"avxvnni", Isa::Avx2, FERRULE_WITH_AVXVNNI},
    {"avx512", Isa::Avx2, FERRULE_WITH_AVX512},
    {"avx512vnni", Isa::Avx512, FERRULE_WITH_AVX512VNNI},
    {"avx512bf16", Isa::Avx512Vnni, FERRULE_WITH_AVX512BF16},
    {"neon32", Isa::Portable, FERRULE_WITH_NEON32},
    {"neon", Isa::Portable},
    {"neondot", Isa::Neon, FERRULE_WITH_NEONDOT},
    {"neoni8mm", Isa::NeonDot, FERRULE_WITH_NEONI8MM},
    {"neonbf16", Isa::NeonI8mm, FERRULE_WITH_NEONBF16},
}};

#if defined(__x86_64__)
/// Bits of CPUID's answers, and of XCR0, in which the system says whose registers it saves.
struct X86Features {
  uint32_t leaf1_ecx = 0;
  uint32_t leaf7_ebx = 0;
  uint32_t leaf7_ecx = 0;
  uint32_t leaf7_1_eax = 0;
  uint32_t extended_ecx = 0;
  uint32_t saved_state = 0;

  bool has(const X86Features& needed) const {
    const auto covers = [&](uint32_t X86Features::*word) { return (this->*word & needed.*word) == needed.*word; };
    return covers(&X86Features::leaf1_ecx) && covers(&X86Features::leaf7_ebx) && covers(&X86Features::leaf7_ecx) &&
           covers(&X86Features::leaf7_1_eax) && covers(&X86Features::extended_ecx) && covers(&X86Features::saved_state);
  }
};

// Each is all that instruction_sets.cmake lets the compiler use, since a virtual machine can hide any one feature.
constexpr X86Features kLevel3{.leaf1_ecx = bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT |
                                           bit_CMPXCHG16B | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE,
                              .leaf7_ebx = bit_AVX2 | bit_BMI | bit_BMI2,
                              .extended_ecx = bit_LAHF_LM | bit_LZCNT,
                              .saved_state = 0x06};
constexpr X86Features kLevel4{.leaf7_ebx = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL,
                              .saved_state = 0xE6};
constexpr X86Features kAvxVnni{.leaf7_1_eax = bit_AVXVNNI};
constexpr X86Features kAvx512Vnni{.leaf7_ecx = bit_AVX512VNNI};
constexpr X86Features kAvx512Bf16{.leaf7_1_eax = bit_AVX512BF16};

X86Features read_features() {
  X86Features features;
  uint32_t unused = 0;
  __get_cpuid(1, &unused, &unused, &features.leaf1_ecx, &unused);
  __get_cpuid_count(7, 0, &unused, &features.leaf7_ebx, &features.leaf7_ecx, &unused);
  __get_cpuid_count(7, 1, &features.leaf7_1_eax, &unused, &unused, &unused);
  __get_cpuid(0x80000001, &unused, &unused, &features.extended_ecx, &unused);
  if (features.leaf1_ecx & bit_OSXSAVE) asm("xgetbv" : "=a"(features.saved_state), "=d"(unused) : "c"(0));
  return features;
}
#endif

std::vector<Isa> isas_of_processor() {
  std::vector<Isa> isas{Isa::Portable};
#if defined(__x86_64__)
  // A virtual machine takes tens of microseconds over each CPUID.
  const X86Features& features = made_once([] { return read_features(); });
  if (!features.has(kLevel3)) return isas;
  isas.push_back(Isa::Avx2);
  if (features.has(kAvxVnni)) isas.push_back(Isa::AvxVnni);
  if (!features.has(kLevel4)) return isas;
  isas.push_back(Isa::Avx512);
  if (!features.has(kAvx512Vnni)) return isas;
  isas.push_back(Isa::Avx512Vnni);
  if (features.has(kAvx512Bf16)) isas.push_back(Isa::Avx512Bf16);
#elif defined(__aarch64__)
  isas.push_back(Isa::Neon);
  const ArmFeatures features = arm_features();
  if (!features.dot_product) return isas;
  isas.push_back(Isa::NeonDot);
  if (!features.int8_matrices) return isas;
  isas.push_back(Isa::NeonI8mm);
  if (features.bfloat16) isas.push_back(Isa::NeonBf16);
#elif defined(__arm__)
  if (arm_features().neon) isas.push_back(Isa::Neon32);
#endif
  return isas;
}

}  // namespace

std::string_view name_of(Isa isa) { return kDefinitions[static_cast<size_t>(isa)].name; }

Isa isa_named(std::string_view name) {
  const auto* found = std::ranges::find(kDefinitions, name, &Definition::name);
  if (found != kDefinitions.end()) return static_cast<Isa>(found - kDefinitions.begin());
  std::vector<std::string_view> names;
  names.reserve(kIsaCount);
  for (const Definition& definition : kDefinitions) names.push_back(definition.name);
  fail("FERRULE_ISA is '", name, "', which is none of ", names);
}

bool extends(Isa isa, Isa other) {
#if defined(__aarch64__)
  if (other == Isa::Neon) return true;  // Every processor has it, so no portable kernels are built.
#endif
  return isa == other || (isa != Isa::Portable && extends(kDefinitions[static_cast<size_t>(isa)].base, other));
}

std::vector<Isa> available_isas() {
  std::vector<Isa> isas = isas_of_processor();
  std::erase_if(isas, [](Isa isa) { return !kDefinitions[static_cast<size_t>(isa)].is_built; });
  return isas;
}

Isa chosen_isa() {
  std::vector<Isa> isas = available_isas();
  if (const char* cap = std::getenv("FERRULE_ISA"); cap && *cap) {
    std::erase_if(isas, [highest = isa_named(cap)](Isa isa) { return isa > highest; });
  }
  return isas.back();
}

}  // namespace ferrule
