#include "backends/cpu/kernels/family.h"

// Loops that do nothing but keep one part of the core as busy as it can be.
namespace ferrule::cpu::FERRULE_ISA {
namespace {

/// The compiler may assume nothing of `x` afterwards, and must have worked it out.
FERRULE_INLINE void hide(Floats& x) {
  volatile Floats copy = x;
  x = copy;
}

double multiply_add(int64_t turns) {
  constexpr int kChains = kRegisters * 3 / 4;
  Floats factor = splat(1.0F);
  hide(factor);
  Floats sums[kChains] = {};
  FERRULE_UNROLL
  for (Floats& sum : sums) hide(sum);
  for (int64_t turn = 0; turn < turns; ++turn) {
    FERRULE_UNROLL
    for (Floats& sum : sums) sum = fma(sum, factor, factor);
  }
  FERRULE_UNROLL
  for (Floats& sum : sums) hide(sum);
  return static_cast<double>(turns * kChains * kLanes * 2);
}

void read(const std::byte* from, int64_t bytes) {
  // A core has more requests under way for several streams than for one.
  constexpr int kStreams = kProbeBytes / 64;
  const int64_t length = bytes / kStreams;
  Int32s seen[kStreams] = {};
  for (int64_t at = 0; at < length; at += kVectorBytes) {
    FERRULE_UNROLL
    for (int s = 0; s < kStreams; ++s) seen[s] |= load<Int32s>(from + s * length + at);
  }
  auto all = bits_as<Floats>(seen[0] | seen[1] | seen[2] | seen[3]);
  hide(all);
}

}  // namespace

void add_probe(Kernels& kernels) {
  kernels.lanes = kLanes;
  kernels.probe = {multiply_add, read};
}

}  // namespace ferrule::cpu::FERRULE_ISA
