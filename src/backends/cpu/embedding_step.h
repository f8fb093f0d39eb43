#pragma once

#include "backends/backend.h"
#include "backends/cpu/indices.h"
#include "ops/integers.h"

namespace ferrule::cpu {

/// For a Gather whose only operand is its indices, from a table of that shape. `read(row, out)` writes a row as floats.
template <class Read>
Step plan_embedding(const Planning& planning, const Shape& table, Read read) {
  const bool is_wide = planning.inputs[0].data_type() == DataType::Int64;
  return {[=, rows = table[0], length = table[1], count = planning.inputs[0].size()](const Call& call) {
    for (int64_t i = 0; i < count; ++i) {
      read(resolve_index(Indices{call.input(), is_wide}[i], rows), call.output<float>() + i * length);
    }
  }};
}

}  // namespace ferrule::cpu
