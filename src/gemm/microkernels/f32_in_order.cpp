#include "gemm/microkernels/float_tile.h"
#include "gemm/microkernels/in_order.h"

namespace ferrule::gemm::FERRULE_ISA {

extern const Routines f32_in_order_a53{run_gemm<InOrder<FloatArithmetic, Pipeline::CortexA53>>};
extern const Routines f32_in_order_a55{run_gemm<InOrder<FloatArithmetic, Pipeline::CortexA55>>};

}  // namespace ferrule::gemm::FERRULE_ISA
