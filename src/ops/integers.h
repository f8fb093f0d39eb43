#pragma once

#include <optional>

#include "base/fail.h"
#include "ferrule/ops/elementwise.h"

// What operators mean for one plain integer. Results wrap round when they are stored, and a uint64 keeps its bits.
namespace ferrule {

/// The functions that stay exact on 64-bit integers; none for the rest.
std::optional<int64_t> apply_to_integer(const Unary& op, int64_t x, DataType type);
int64_t apply_to_integers(BinaryKind kind, int64_t a, int64_t b, bool is_signed);

/// Turns an index that may count from the end into one in [0, size), or fails.
inline int64_t resolve_index(int64_t index, int64_t size) {
  if (static_cast<uint64_t>(index) < static_cast<uint64_t>(size)) [[likely]]
    return index;
  if (index < -size || index >= size) fail("index ", index, " is out of range for an axis of size ", size);
  return index + size;
}

}  // namespace ferrule
