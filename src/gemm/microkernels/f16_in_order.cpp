#include "gemm/microkernels/f16_tile.h"
#include "gemm/microkernels/in_order.h"

namespace ferrule::gemm::FERRULE_ISA {

extern const Routines f16_in_order_a55{run_gemm<InOrder<Float16Arithmetic, Pipeline::CortexA55>>, narrow_to_float16,
                                       kLongestHalfSum};

}  // namespace ferrule::gemm::FERRULE_ISA
