#include "gemm/microkernels/integer_tile.h"
#include "gemm/microkernels/matrix_tile.h"

// int8 by int8 with Arm's matrix instruction.
namespace ferrule::gemm::FERRULE_ISA {
namespace {

struct Smmla {
  using Sum = Int32s;
  template <int Rows, int Vectors>
  using Accumulators = IntegerAccumulators<Rows, Vectors>;
  FERRULE_INLINE static void multiply(Int32s& block, Int32s rows, Int32s columns) {
    asm("smmla %0.4s, %1.16b, %2.16b" : "+w"(block) : "w"(rows), "w"(columns));
  }
};

}  // namespace

extern const Routines smmla_gemm{run_gemm<MatrixArithmetic<Smmla>>};
extern const Routines smmla_gemv{run_gemv<MatrixArithmetic<Smmla>>};

}  // namespace ferrule::gemm::FERRULE_ISA
