#include "gemm/microkernels/f16_tile.h"

namespace ferrule::gemm::FERRULE_ISA {

extern const Routines f16_gemm{run_gemm<Float16Arithmetic>, narrow_to_float16, kLongestHalfSum};
extern const Routines f16_gemv{run_gemv<Float16Arithmetic>, narrow_to_float16, kLongestHalfSum};

}  // namespace ferrule::gemm::FERRULE_ISA
