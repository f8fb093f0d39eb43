#include "gemm/microkernels/float_tile.h"

namespace ferrule::gemm::FERRULE_ISA {

extern const Routines f32_gemm{run_gemm<FloatArithmetic>};
extern const Routines f32_gemv{run_gemv<FloatArithmetic>};

}  // namespace ferrule::gemm::FERRULE_ISA
