#pragma once

#include "formats/onnx/lowering.h"

namespace ferrule::onnx {

/// Constant weights [rows, depth] in ONNX Runtime's form: codes of `bits` in `bytes`, each row padded to whole blocks,
/// with scales and perhaps zero points [rows, blocks]. Whole zero points are packed as the codes are.
Term block_weights(Lowering& node, const Shape& shape, int64_t bits, int64_t block, const Tensor& bytes,
                   const Tensor& scales, const Tensor& zero_points);

}  // namespace ferrule::onnx
