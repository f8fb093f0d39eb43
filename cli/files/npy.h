#pragma once

#include <string>
#include <string_view>

#include "ferrule/tensor.h"

namespace ferrule::cli {

/// The type that stands for `type` in a file: itself, or a wider one if NumPy lacks it.
DataType npy_type(DataType type);

bool is_npy(std::string_view bytes);
Tensor decode_npy(std::string_view bytes);
/// A quantised tensor is written as its stored integers.
void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace ferrule::cli
