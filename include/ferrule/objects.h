#pragma once

#include <string>
#include <vector>

#include "ferrule/tensor.h"

// Tensors whose elements are strings or other tensors. Such a tensor stores a number for each element, which refers to
// a table that it shares with its views and clones. So do not read or write its `data()`.
namespace ferrule {

/// A tensor of DataType::String. `strings` are in row-major order, and may hold any bytes.
FERRULE_API Tensor string_tensor(const Shape& shape, std::vector<std::string> strings);
/// The other way.
FERRULE_API std::vector<std::string> strings_of(const Tensor& tensor);

/// The tensors in an output of DataType::Sequence, which has one axis.
FERRULE_API std::vector<Tensor> items_of(const Tensor& sequence);

}  // namespace ferrule
