#pragma once

#include "formats/tflite/file/records.h"

namespace ferrule::tflite {

/// Reads a BlockwiseQuantization, whose parameters are other `tensors` of the subgraph, as blocks along the last axis.
/// Zero points that are not whole make it recode `tensor`: in a wider type, or in floats with no quantisation.
std::optional<Quantization> read_blocks(const FlatTable& table, TensorRecord& tensor,
                                        std::span<const TensorRecord> tensors);

}  // namespace ferrule::tflite
