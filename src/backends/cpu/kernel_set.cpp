#include "backends/cpu/kernel_set.h"

#include "backends/cpu/kernels/families.h"
#include "base/made_once.h"

FERRULE_DECLARE_KERNELS(portable)
FERRULE_DECLARE_KERNELS(avx2)
FERRULE_DECLARE_KERNELS(avxvnni)
FERRULE_DECLARE_KERNELS(avx512)
FERRULE_DECLARE_KERNELS(avx512vnni)
FERRULE_DECLARE_KERNELS(avx512bf16)
FERRULE_DECLARE_KERNELS(neon)
FERRULE_DECLARE_KERNELS(neondot)
FERRULE_DECLARE_KERNELS(neoni8mm)

#define FERRULE_EVERY_FAMILY(isa)                                                                                  \
  isa::add_float_dot, isa::add_integer_dot, isa::add_depthwise, isa::add_pooling, isa::add_winograd, isa::add_map, \
      isa::add_rows, isa::add_move, isa::add_recurrent, isa::add_probe

namespace ferrule::cpu {
namespace {

/// `base` with these families in place of its own. It is made on first use, as even the code that fills it in may need
/// the instruction set.
template <auto... Families>
const Kernels& table(const Kernels& base) {
  return made_once([&] {
    Kernels filled = base;
    (Families(filled), ...);
    return filled;
  });
}

}  // namespace

const Kernels& kernels_for(Isa isa) {
  switch (isa) {
#if defined(__aarch64__)
    case Isa::NeonI8mm: return table<neoni8mm::add_integer_dot>(kernels_for(Isa::NeonDot));
    case Isa::NeonDot:
      return table<neondot::add_integer_dot, neondot::add_half_dot, neondot::add_byte_depthwise>(
          kernels_for(Isa::Neon));
    default: return table<FERRULE_EVERY_FAMILY(neon)>({});
#else
#if defined(__x86_64__)
    case Isa::Avx512Bf16: return table<avx512bf16::add_half_dot>(kernels_for(Isa::Avx512Vnni));
    case Isa::Avx512Vnni:
      return table<avx512vnni::add_integer_dot, avx512vnni::add_byte_depthwise>(kernels_for(Isa::Avx512));
    case Isa::Avx512: return table<FERRULE_EVERY_FAMILY(avx512)>({.narrower = &kernels_for(Isa::Avx2)});
    case Isa::AvxVnni: return table<avxvnni::add_integer_dot, avxvnni::add_byte_depthwise>(kernels_for(Isa::Avx2));
    case Isa::Avx2: return table<FERRULE_EVERY_FAMILY(avx2)>({.narrower = &kernels_for(Isa::Portable)});
#endif
    default: return table<FERRULE_EVERY_FAMILY(portable)>({});
#endif
  }
}

}  // namespace ferrule::cpu
