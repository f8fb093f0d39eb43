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

/// Fills at least `Bytes` from `compute(offset)`. The last vector may overlap another. It is computed first, since the
/// output may be an input.
template <int Bytes, class Compute>
FERRULE_INLINE void fill_overlapping(std::byte* out, int64_t bytes, Compute compute) {
  const auto last = compute(bytes - Bytes);
  for (int64_t i = 0; i + Bytes < bytes; i += Bytes) store(out + i, compute(i));
  store(out + bytes - Bytes, last);
}

}  // namespace ferrule::cpu::FERRULE_ISA
