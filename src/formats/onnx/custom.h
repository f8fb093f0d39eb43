#pragma once

#include "formats/onnx/scope.h"

namespace ferrule::onnx {

/// The caller's operator for this node, named with or without its domain; null if there is none.
std::shared_ptr<const CustomOp> custom_op_for(const ModelProto& model, const NodeProto& node);

/// Adds the node that calls it, and returns the outputs.
Bindings lower_custom(const Scope& scope, const NodeProto& node, std::shared_ptr<const CustomOp> op,
                      const Bindings& inputs);

}  // namespace ferrule::onnx
