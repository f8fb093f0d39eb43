#include "gemm/microkernels/integer_tile.h"

// Bytes by int8, four to a lane: x86's vpdpbusd, whose A is unsigned, and Arm's sdot.
namespace ferrule::gemm::FERRULE_ISA {

extern const Routines s8_gemm{run_gemm<IntegerArithmetic<MultiplyBytes>>};
extern const Routines s8_gemv{run_gemv<IntegerArithmetic<MultiplyBytes>>};

}  // namespace ferrule::gemm::FERRULE_ISA
