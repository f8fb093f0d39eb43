#include "formats/onnx/custom.h"

#include "formats/onnx/lowering.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::onnx {
namespace {

Attribute value_of(const AttributeProto& attribute) {
  switch (attribute.type) {
    case AttributeType::Int: return attribute.integer;
    case AttributeType::Float: return static_cast<double>(attribute.real);
    case AttributeType::String: return std::string(attribute.string);
    case AttributeType::Ints: return attribute.integers;
    case AttributeType::Floats: return Reals(attribute.reals.begin(), attribute.reals.end());
    case AttributeType::Tensor: {
      data_type(attribute.tensor->type_code);
      const Tensor& tensor = attribute.tensor->tensor;
      return is_real(tensor.type()) ? Attribute(reals(tensor)) : Attribute(integers(tensor));
    }
    default: refuse("a custom operator cannot take the attribute '", attribute.name, "' of type ", attribute.type);
  }
}

}  // namespace

std::shared_ptr<const CustomOp> custom_op_for(const ModelProto& model, const NodeProto& node) {
  const std::shared_ptr<const CustomOp> op = find_custom_op(model.custom_ops, node.op);
  return op || node.domain.empty() ? op : find_custom_op(model.custom_ops, node.op.substr(node.domain.size() + 1));
}

Bindings lower_custom(const Scope& scope, const NodeProto& node, std::shared_ptr<const CustomOp> op,
                      const Bindings& inputs) {
  CustomCall call{std::move(op)};
  for (const AttributeProto& attribute : node.attributes) {
    if (const AttributeProto* given = scope.resolve(attribute))
      call.attributes.emplace(attribute.name, value_of(*given));
  }
  Values operands;
  for (const Binding& input : inputs) {
    if (input.is_sequence()) refuse("a custom operator cannot take a sequence");
    operands.push_back(input.kind == Binding::Kind::Nothing ? nullptr : input.values[0]);
  }
  Bindings outputs;
  for (Value* output : scope.graph().add_node(Custom{std::move(call)}, operands)->outputs)
    outputs.push_back(Binding::of(output));
  return outputs;
}

}  // namespace ferrule::onnx
