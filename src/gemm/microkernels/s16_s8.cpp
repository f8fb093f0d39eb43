#include "gemm/microkernels/integer_tile.h"

// int16 by int8 weights, which are widened in registers.
namespace ferrule::gemm::FERRULE_ISA {

extern const Routines s16_s8_gemv{run_gemv<IntegerArithmetic<MultiplyShorts, true>, kPanelVectors, kVectorBytes / 2>};

}  // namespace ferrule::gemm::FERRULE_ISA
