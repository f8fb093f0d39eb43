#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

#include "ferrule/tensor.h"

// Tensors to and from NumPy arrays, through NumPy's own C API: any other way costs more than a tiny model's run.
// NumPy lacks bfloat16 and the 4-bit types, so float32 and the 8-bit types stand in for them.
namespace ferrule::python {

namespace nb = nanobind;

/// Call once, ahead of the rest.
void import_numpy();

/// The name of the NumPy type that stands for `type`, and the other way.
std::string_view dtype_name(DataType type);
DataType data_type_named(std::string_view name);

/// Views an array, a DLPack tensor or anything else that NumPy takes; `object` becomes the array that must outlive the
/// view. Python's own numbers and lists take the type `wanted`. `name` is for messages.
Tensor to_tensor(nb::object& object, DataType wanted, std::string_view name);
/// The tensor must be contiguous, and own its memory, which the array then shares. A sequence becomes a list of arrays.
nb::object to_array(const Tensor& tensor);
/// A dict for each row of an output that has Port::keys.
nb::list to_maps(const Tensor& rows, const nb::list& keys);

}  // namespace ferrule::python
