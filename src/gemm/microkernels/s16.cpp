#include "gemm/microkernels/integer_tile.h"

// int16 by int16, which is how bytes are multiplied without an instruction that sums their products.
namespace ferrule::gemm::FERRULE_ISA {

extern const Routines s16_gemm{run_gemm<IntegerArithmetic<MultiplyShorts>>};
extern const Routines s16_gemv{run_gemv<IntegerArithmetic<MultiplyShorts>>};

}  // namespace ferrule::gemm::FERRULE_ISA
