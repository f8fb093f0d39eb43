#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// An ONNX file as a tree that can be edited and written again.
namespace ferrule::fuzz {

/// What a field holds, as far as mutation cares. `Integer` and `Real` are wire types, and the rest have a length.
enum class Holds : uint8_t {
  Integer,
  Real,
  Bytes,
  /// Of a tensor.
  Name,
  // Messages.
  Model,
  Graph,
  Function,
  Node,
  Attribute,
  Tensor,
  SparseTensor,
  Port,
  Type,
  TensorType,
  Shape,
  Axis,
  Pair,
};

struct ProtoField {
  uint32_t number = 0;
  Holds holds = Holds::Integer;
  uint64_t bits = 0;
  std::string bytes;
  std::vector<ProtoField> fields;

  /// The first field of that number, which is added if there is none.
  ProtoField& get(uint32_t field, Holds kind);
  /// This field and all those below it.
  std::vector<ProtoField*> descendants();
};

/// Keeps what comes before any damage. Packed integers are unpacked.
ProtoField parse_onnx(std::string_view file);
std::string serialize(const ProtoField& message);

}  // namespace ferrule::fuzz
