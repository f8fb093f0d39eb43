#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "ferrule/model.h"
#include "formats/onnx/file/tensors.h"
#include "ops/custom.h"
#include "tensor/layout.h"

// The parts of an ONNX file that inference needs. Strings are views of the file.
namespace ferrule::onnx {

using Names = std::vector<std::string_view>;
/// The version of each domain. The standard domain is "".
using Opsets = std::map<std::string_view, int64_t>;

struct GraphProto;

/// In the order of `AttributeProto.AttributeType`. A sparse tensor is read as a dense one.
FERRULE_ENUM(AttributeType, Other, Float, Int, String, Tensor, Graph, Floats, Ints, Strings)

struct AttributeProto {
  std::string_view name;
  /// Inside a function: the attribute of the call that gives the value.
  std::string_view reference;
  AttributeType type{};
  float real = 0;
  int64_t integer = 0;
  std::string_view string;
  std::vector<float> reals;
  Ints integers;
  Names strings;
  std::shared_ptr<const TensorProto> tensor;
  std::shared_ptr<const GraphProto> graph;
};

/// A list of floats, integers or strings as a vector, or a tensor as it is. Fails for any other attribute.
Tensor list_in(const AttributeProto& attribute);

/// A key of a node's metadata, and its value. It means what that attribute of MatMulNBits does.
inline constexpr std::string_view kAccuracyLevel = "accuracy_level";
inline constexpr std::string_view kInt8Level = "4";

struct NodeProto {
  std::string_view name;
  std::string_view domain;
  /// With its domain, such as "Conv" or "com.microsoft.Gelu".
  std::string op;
  std::string_view overload;
  /// An empty name is an optional one that is left out.
  Names inputs;
  Names outputs;
  std::vector<AttributeProto> attributes;
  /// Whether its metadata has kAccuracyLevel.
  bool allows_int8_input = false;

  /// For messages: a node need not have a name.
  std::string_view label() const { return name.empty() && !outputs.empty() ? outputs[0] : name; }
};

struct ValueInfoProto {
  std::string_view name;
  enum class Kind : uint8_t { Tensor, Optional, Sequence, Maps, Other };
  Kind kind = Kind::Tensor;
  /// Of the tensor, of a sequence's tensors, or of the maps' values.
  int64_t type_code = 0;
  std::optional<std::vector<Axis>> shape;
};

struct GraphProto {
  std::string_view name;
  std::string_view description;
  /// Only those that an output depends on, each after the nodes that it reads.
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  /// Without those that have an initializer.
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> initialized_inputs;
  std::vector<ValueInfoProto> outputs;
  /// What it and its bodies read from the graphs around it.
  Names captures;
};

struct FunctionProto {
  /// As NodeProto::op.
  std::string op;
  std::string_view overload;
  GraphProto body;
  std::vector<AttributeProto> defaults;
  Opsets opsets;
};

struct ModelProto {
  GraphProto graph;
  Opsets opsets;
  /// In the order of their operators and overloads.
  std::vector<FunctionProto> functions;
  ModelInfo info;
  /// Not from the file, but from whoever loads it.
  CustomOps custom_ops;

  /// The local function that `node` calls, or null.
  const FunctionProto* function_for(const NodeProto& node) const;
};

/// The result is valid as long as `file` is.
ModelProto parse_model(const SharedBytes& file, const ExternalData& external);

}  // namespace ferrule::onnx
