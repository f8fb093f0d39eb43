#include "backends/cpu/kernel_set.h"

#include "backends/cpu/kernels/families.h"
#include "base/made_once.h"
#include "build_options.h"
#include "gemm/library.h"

FERRULE_DECLARE_KERNELS(portable)
FERRULE_DECLARE_KERNELS(avx2)
FERRULE_DECLARE_KERNELS(avxvnni)
FERRULE_DECLARE_KERNELS(avx512)
FERRULE_DECLARE_KERNELS(avx512vnni)
FERRULE_DECLARE_KERNELS(neon32)
FERRULE_DECLARE_KERNELS(neon)
FERRULE_DECLARE_KERNELS(neondot)

#define FERRULE_MAIN_FAMILIES(isa)                                                                       \
  isa::add_depthwise, isa::add_pooling, isa::add_planar, isa::add_winograd, isa::add_map, isa::add_rows, \
      isa::add_recurrent, isa::add_probe
// These mostly wait for memory or for branches, so AVX-512 takes those of AVX2.
#define FERRULE_EVERY_FAMILY(isa)                                                                              \
  FERRULE_MAIN_FAMILIES(isa), isa::add_separable_pool, isa::add_wide_map, isa::add_extremes, isa::add_ranking, \
      isa::add_running_sums, isa::add_sampling

namespace ferrule::cpu {
namespace {

/// `base` with these families in place of its own. It is made on first use, as even the code that fills it in may need
/// the instruction set.
template <Isa Set, auto... Families>
const Kernels& table(const Kernels& base) {
  return made_once([&] {
    Kernels filled = base;
    filled.gemm = &gemm::library_for(Set);
    filled.move = simd::move_kernels(Set);
    (Families(filled), ...);
    return filled;
  });
}

[[maybe_unused]] Kernels wider_than(const Kernels& narrower) {
  Kernels wider = narrower;
  wider.narrower = &narrower;
  return wider;
}

}  // namespace

const Kernels& kernels_for(Isa isa) {
  using enum Isa;
  switch (isa) {
#if FERRULE_WITH_NEONDOT
    case NeonBf16: return table<NeonBf16>(kernels_for(NeonI8mm));
    case NeonI8mm: return table<NeonI8mm>(kernels_for(NeonDot));
    case NeonDot:
      return table<NeonDot, neondot::add_byte_depthwise, neondot::add_dot_depthwise, neondot::add_half_layers>(
          kernels_for(Neon));
#endif
#if FERRULE_WITH_AVX512VNNI
    case Avx512Bf16: return table<Avx512Bf16>(kernels_for(Avx512Vnni));
    case Avx512Vnni: return table<Avx512Vnni, avx512vnni::add_byte_depthwise>(kernels_for(Avx512));
#endif
#if FERRULE_WITH_AVX512
    case Avx512: return table<Avx512, FERRULE_MAIN_FAMILIES(avx512)>(wider_than(kernels_for(Avx2)));
#endif
#if FERRULE_WITH_AVXVNNI
    case AvxVnni: return table<AvxVnni, avxvnni::add_byte_depthwise>(kernels_for(Avx2));
#endif
#if FERRULE_WITH_AVX2
    case Avx2: return table<Avx2, FERRULE_EVERY_FAMILY(avx2)>(wider_than(kernels_for(Portable)));
#endif
#if FERRULE_WITH_NEON32
    case Neon32:
      return table<Neon32, neon32::add_depthwise, neon32::add_short_depthwise, neon32::add_winograd, neon32::add_planar,
                   neon32::add_recurrent, neon32::add_probe>(kernels_for(Portable));
#endif
#if defined(__aarch64__)
    default: return table<Neon, FERRULE_EVERY_FAMILY(neon), neon::add_short_depthwise>({});
#else
    default: return table<Portable, FERRULE_EVERY_FAMILY(portable)>({});
#endif
  }
}

}  // namespace ferrule::cpu
