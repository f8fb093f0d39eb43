#pragma once

#include "formats/onnx/binding.h"
#include "formats/onnx/file/tensors.h"
#include "ops/term.h"

// Tensors of a NarrowType. Floats are held as float32, and integers in 4 bits.
namespace ferrule::onnx {

/// A constant of any type that a file can hold.
Binding constant_of(Graph& graph, const TensorProto& proto);

struct NarrowRounding {
  /// Whether what is out of range becomes the largest number, and not an infinity or a NaN.
  bool saturates = true;
  /// For powers of two alone.
  enum class Way : uint8_t { Up, Down, Nearest } way = Way::Up;
};

/// Floats round to the nearest, with ties to even. Integers truncate, and wrap round.
Binding narrowed(Term x, const NarrowType& type, const NarrowRounding& rounding = {});

/// For a node that reads such a tensor: whether its results have that type too. Refuses an operator that does not take
/// it.
bool keeps_narrow_type(std::string_view op, const NarrowType& type);

}  // namespace ferrule::onnx
