#pragma once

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
    /// Any sequence, as two vectors: the items' elements end to end, and their shapes end to end.
    Packed,
  };

  Kind kind = Kind::Nothing;
  Values values;
  /// Of a sequence's items. The rank is unknown until there has been an item.
  ElementType item_type;
  std::optional<size_t> item_rank;

  static Binding of(Value* tensor) { return {Kind::Tensor, {tensor}}; }
  bool is_sequence() const { return kind == Kind::List || kind == Kind::Packed; }
};

using Bindings = std::vector<Binding>;

}  // namespace ferrule::onnx
