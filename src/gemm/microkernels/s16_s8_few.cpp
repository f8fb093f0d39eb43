#include "gemm/microkernels/integer_tile.h"

// A small batch by int8 weights. With only one tile of rows, each weight is used once, so widening it in a register
// beats writing the widened panel to memory and reading it back.
namespace ferrule::gemm::FERRULE_ISA {
namespace {

void multiply(const Operands& operands) {
  Operands unfetched = operands;
  unfetched.b_end = nullptr;  // The weights are read once and in order, which the core's own prefetcher follows.
  run_gemm<IntegerArithmetic<MultiplyShorts, true>>(unfetched);
}

}  // namespace

extern const Routines s16_s8_few_rows{multiply};

}  // namespace ferrule::gemm::FERRULE_ISA
