#include "gemm/microkernels/in_order.h"
#include "gemm/microkernels/integer_tile.h"

namespace ferrule::gemm::FERRULE_ISA {

extern const Routines s8_in_order_a55{run_gemm<InOrder<IntegerArithmetic<MultiplyBytes>, Pipeline::CortexA55>>};

}  // namespace ferrule::gemm::FERRULE_ISA
