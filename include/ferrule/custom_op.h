#pragma once

#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "ferrule/tensor.h"

namespace ferrule {

using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>>;
/// The attributes of an ONNX node, or the FlexBuffers map in a TFLite operator's custom options. Options in any other
/// encoding arrive as the string "custom_options".
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct TensorSpec {
  ElementType type;
  /// A negative size stands for one that is not known yet.
  Shape shape;
};

/// An operator that the caller implements. Sessions on other threads may call its functions at the same time, and
/// whatever they throw ends the load or the run.
struct CustomOp {
  /// A TFLite custom code, or an ONNX operator with or without its domain. It takes precedence over ferrule's own.
  std::string name;
  /// The shape rule: says what the outputs are. It is called at load, when sizes may be unknown, and again for each
  /// new set of sizes. If it throws on unknown sizes, the model is compiled anew for each set of input shapes.
  std::function<std::vector<TensorSpec>(std::span<const TensorSpec> inputs, const Attributes&)> infer;
  /// Fills the outputs. All the tensors are contiguous, and valid during the call only. An input that the node leaves
  /// out is an absent Tensor here, and has the shape [0] in `infer`.
  std::function<void(std::span<const Tensor> inputs, std::span<const Tensor> outputs, const Attributes&)> run;
};

}  // namespace ferrule
