#pragma once

#include "formats/onnx/file/narrow_types.h"
#include "graph/graph.h"

namespace ferrule::onnx {

/// What a name in an ONNX graph stands for. The IR has only tensors, so the importer takes the other kinds apart.
/// An optional that has a value is just that value.
struct Binding {
  enum class Kind : uint8_t {
    /// An input that is left out, or an empty optional.
    Nothing,
    Tensor,
    /// A sequence whose length is known, with a value for each item.
    List,
    /// Any sequence, as two values: the items' elements end to end, and their shapes as the rows of a matrix.
    Packed,
  };

  Kind kind = Kind::Nothing;
  Values values;
  /// Of a sequence.
  ElementType item_type;
  /// Of a packed sequence, with a symbol wherever the items may differ.
  Dims item_shape;
  /// For a tensor of a type that the IR lacks.
  const NarrowType* narrow = nullptr;

  static Binding of(Value* tensor) { return {Kind::Tensor, {tensor}}; }
  bool is_sequence() const { return kind == Kind::List || kind == Kind::Packed; }
};

using Bindings = std::vector<Binding>;

}  // namespace ferrule::onnx
