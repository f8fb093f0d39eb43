#pragma once

#include <string>
#include <string_view>

#include "ferrule/model.h"
#include "ferrule/tensor.h"

// Tensors as Arm NN's ExecuteNetwork reads and writes them: the elements as text, in row-major order, with no shape.
namespace ferrule::cli {

/// What the numbers in a file are, for a quantised tensor.
enum class Numbers { Stored, Real };

/// The port gives the type and the shape, in which a free size is 1. A failure names the line.
Tensor decode_text_tensor(std::string_view bytes, const Port& port, Numbers numbers = Numbers::Stored);

/// `Fixed` has six decimals, and `Short` six digits.
enum class Notation { Fixed, Short };
/// Each stored number, followed by a space.
std::string text_of_elements(const Tensor& tensor, Notation notation);

/// Such as "QAsymmS8".
std::string_view armnn_name_of(DataType type);

}  // namespace ferrule::cli
