#pragma once

#include "formats/onnx/lowering.h"

namespace ferrule::onnx {

/// Constant weights [rows, depth] in ONNX Runtime's form: codes of `bits` in `bytes`, each row padded to whole blocks,
/// with scales and perhaps zero points [rows, blocks]. Whole zero points are packed as the codes are. The result has
/// its axes in that `order`, since a Transpose would hold all the scales a second time.
Term block_weights(Lowering& node, const Shape& shape, int64_t bits, int64_t block, const Tensor& bytes,
                   const Tensor& scales, const Tensor& zero_points, const Ints& order = {0, 1});

}  // namespace ferrule::onnx
