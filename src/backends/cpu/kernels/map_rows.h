#pragma once

#include "backends/cpu/kernels/family.h"

namespace ferrule::cpu::FERRULE_ISA {

/// Calls `visit(input 0, input 1, output)` for each row.
template <class Visit>
FERRULE_INLINE void for_each_row(const Map& map, Visit visit) {
  const MapInput a = map.in[0];
  const MapInput b = map.in[1];
  const Target out = map.out;
  for (int64_t r = 0, rows = map.rows; r < rows; ++r) {
    visit(a.data + r * a.stride, b.data + r * b.stride, out.data + r * out.stride);
  }
}

}  // namespace ferrule::cpu::FERRULE_ISA
