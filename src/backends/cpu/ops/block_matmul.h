#pragma once

#include "backends/cpu/draft.h"
#include "gemm/block_gemm.h"

namespace ferrule::cpu {

struct PackedMatrix {
  gemm::BlockGemm gemm;
  WeightBlock weights;
};

/// Whether `matrix` is a constant of 4 or 8 bits, with scales that serve whole columns or whole groups of their terms.
bool has_blocks(const Tensor& matrix, int64_t column_axis);
/// Packs such weights, whose axis 0 runs through the columns. `bias` may be absent.
std::shared_ptr<const PackedMatrix> pack_blocks(const Tensor& columns, const Tensor& bias, bool allows_int8_input,
                                                Draft& draft);

/// Compiles a MatMul if it is of floats by a constant matrix in blocks, and says whether it was.
bool compile_block_product(const Node& node, Draft& draft);

}  // namespace ferrule::cpu
