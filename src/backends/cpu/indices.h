#pragma once

#include "backends/cpu/work.h"
#include "graph/graph.h"

namespace ferrule::cpu {

/// Why kernels cannot read positions or counts from `value`; empty if they can, or if it is null.
inline std::string index_refusal(const Value* value) {
  const bool fits = !value || value->type == DataType::Int32 || value->type == DataType::Int64;
  return fits ? "" : text("it takes no indices of ", value->type);
}

/// A dense tensor of int32 or int64.
struct Indices {
  const std::byte* data;
  bool is_wide;

  int64_t operator[](int64_t position) const {
    return is_wide ? reinterpret_cast<const int64_t*>(data)[position]
                   : reinterpret_cast<const int32_t*>(data)[position];
  }
};

}  // namespace ferrule::cpu
