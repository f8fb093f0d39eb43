#include "simd/moves.h"

#include "base/isa.h"
#include "build_options.h"

namespace ferrule::simd {

// clang-format off
namespace portable { extern const MoveKernels kMoves; }
namespace avx2 { extern const MoveKernels kMoves; }
namespace avx512 { extern const MoveKernels kMoves; }
namespace neon32 { extern const MoveKernels kMoves; }
namespace neon { extern const MoveKernels kMoves; }
// clang-format on

const MoveKernels& move_kernels([[maybe_unused]] Isa isa) {
#if defined(__aarch64__)
  return neon::kMoves;
#else
#if FERRULE_WITH_AVX512
  if (extends(isa, Isa::Avx512)) return avx512::kMoves;
#endif
#if FERRULE_WITH_AVX2
  if (extends(isa, Isa::Avx2)) return avx2::kMoves;
#elif FERRULE_WITH_NEON32
  if (isa == Isa::Neon32) return neon32::kMoves;
#endif
  return portable::kMoves;
#endif
}

}  // namespace ferrule::simd
