#pragma once

#include "formats/tflite/file/records.h"

// Tensors' types, quantisation and elements.
namespace ferrule::tflite {

/// The tensors of one subgraph. What is wrong with one of them is recorded, and is an error only once it is used.
std::vector<TensorRecord> read_tensors(std::span<const FlatTable> tables, std::span<const Bytes> buffers);

/// The elements of a constant: a view that keeps `owner` alive, unless they are sparse or misaligned.
Tensor elements_of(const TensorRecord& tensor, const std::shared_ptr<const void>& owner);

}  // namespace ferrule::tflite
