#include "gemm/microkernels/in_order.h"
#include "gemm/microkernels/integer_tile.h"

namespace ferrule::gemm::FERRULE_ISA {

extern const Routines s16_in_order_a53{run_gemm<InOrder<IntegerArithmetic<MultiplyShorts>, Pipeline::CortexA53>>};
extern const Routines s16_in_order_a55{run_gemm<InOrder<IntegerArithmetic<MultiplyShorts>, Pipeline::CortexA55>>};

}  // namespace ferrule::gemm::FERRULE_ISA
