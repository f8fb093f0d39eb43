#pragma once

#include "ferrule/model.h"
#include "graph/tensor_info.h"

// Checks of a caller's tensors against a model's inputs and outputs. `role` is "input", "output" or "state".
namespace ferrule {

std::vector<std::string> names_of(const std::vector<Port>& ports);
std::optional<size_t> find_port(const std::vector<Port>& ports, std::string_view name);
/// With a free axis for each symbol.
std::vector<Axis> axes_of(const Dims& shape);
/// With a symbol for each free axis. Axes that share a name get different symbols, since models often name loosely.
TensorInfo general_info(const Port& port, size_t rank);

void check_count(const std::vector<Port>& ports, size_t count, std::string_view role);
void check_shape(const Port& input, const Shape& shape);
/// The tensor must have memory, and that type or its plain integers.
void check_tensor(const Tensor& tensor, const ElementType& type, std::string_view role, std::string_view name);

}  // namespace ferrule
