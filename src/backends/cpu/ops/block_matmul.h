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
std::shared_ptr<PackedMatrix> pack_blocks(const Tensor& columns, const Tensor& bias, bool allows_int8_input,
                                          Draft& draft);

/// Whether the node is a MatMul of floats by a constant matrix in blocks.
bool is_block_product(const Node& node);
/// Packs its weights, unless its tied embedding has done so.
std::shared_ptr<const PackedMatrix> packed_matrix(const Node& product, Draft& draft);

/// Compiles such a product, and says whether the node was one.
bool compile_block_product(const Node& node, Draft& draft);

}  // namespace ferrule::cpu
