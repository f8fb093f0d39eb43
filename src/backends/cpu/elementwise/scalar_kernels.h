#pragma once

#include "backends/cpu/kernels/kernels.h"
#include "ferrule/ops/elementwise.h"

// Plain loops for the elementwise work that no model spends long on: masks, indices and the rarer functions. Each
// function gives null for what it does not cover.
namespace ferrule::cpu {

// `extra` must be the Unary or the Binary.
MapKernel scalar_unary(const Unary& op, DataType type);
MapKernel scalar_binary(BinaryKind kind, DataType type);

MapKernel scalar_cast(DataType from, DataType to);
/// For elements of `size` bytes.
MapKernel scalar_select(int64_t size);
/// Replaces each NaN among floats with 0.
void zero_nans(const Map& map);

}  // namespace ferrule::cpu
