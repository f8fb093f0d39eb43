#include "gemm/microkernel.h"

#include "build_options.h"

namespace ferrule::gemm {

#define MICROKERNEL(isa, file, name, ...) \
  namespace isa {                         \
  extern const Routines file##_##name;    \
  }
#include "gemm/microkernels.inc"
#undef MICROKERNEL

std::span<const Microkernel> microkernels() {
#define MICROKERNEL(isa, file, name, a, b, mr, nr, lanes, kr, layout, max_m, cores, cost)                       \
  {#isa, #file "_" #name,    {Number::a, Number::b, nr, lanes, kr, Layout::layout}, mr, max_m, CoreKind::cores, \
   cost, &isa::file##_##name},
  static constexpr Microkernel kAll[] = {
#include "gemm/microkernels.inc"
  };
#undef MICROKERNEL
  return kAll;
}

}  // namespace ferrule::gemm
