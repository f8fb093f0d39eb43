#include "formats/onnx/lowering/quantization.h"
#include "ferrule/ops/quantization.h"
#include "formats/onnx/lowering/shared.h"
#include "formats/onnx/narrow_values.h"
#include "formats/onnx/operators.h"

namespace ferrule::onnx {
namespace {

/// Applies a Quantize or Dequantize to `x`, with the node's axis and blocks.
template <class Descriptor>
Term apply_linear(Lowering& node, Descriptor op, Term x, Term scale, Term zero_point) {
  const int64_t axis = node.integer("axis", 1);
  op.block_size = node.integer("block_size", 0);
  if (op.block_size == 0 || product(scale->shape) == 1) {
    op.block_size = 0;
    return x.then(op, {along_axis(scale, x, axis), along_axis(zero_point, x, axis)});
  }
  op.axis = x.axis(axis);
  return x.then(op, {scale, zero_point});
}

Binding quantize_to_narrow(Lowering& node, const NarrowType& type) {
  node.ignore("precision");
  const Term x = node.input(0).cast(DataType::Float32);
  const auto spread = [&](Term parameter) {
    // A Dequantize of ones gives each element its own parameter.
    return apply_linear(node, Dequantize{}, x.scalar(1).expand(x.sizes()), parameter.cast(DataType::Float32), {});
  };
  Term y = x / spread(node.input(1));
  if (type.is_integer()) y = y.unary(UnaryKind::Round);
  if (node.has_input(2)) y = y + spread(node.input(2));
  const auto largest = static_cast<float>(type.largest());
  if (type.is_integer()) y = y.then(Unary{UnaryKind::Clamp, largest - 3, largest});
  return narrowed(y, type, {node.flag("saturate", true)});
}

Term lower_quantize(Lowering& node) {
  const int64_t stated = node.integer("output_dtype", 0);
  if (const NarrowType* narrow = stated ? find_narrow_type(stated) : node.binding(2).narrow) {
    node.set_output(0, quantize_to_narrow(node, *narrow));
    return {};
  }
  node.ignore("saturate");  // For 8-bit floats only.
  const DataType implied = node.has_input(2) ? node.input(2).type().data_type() : DataType::UInt8;
  const DataType precision = node.data_type("precision", node.input(1).type().data_type());
  return apply_linear(node, Quantize{node.data_type("output_dtype", implied)}, node.input(0).cast(precision),
                      node.input(1).cast(precision), node.optional_input(2));
}

Term lower_dequantize(Lowering& node) {
  const Term scale = node.input(1);
  return apply_linear(node, Dequantize{}, node.input(0), scale, node.optional_input(2))
      .cast(node.data_type("output_dtype", scale.type().data_type()));
}

struct Quantized {
  Term integers;
  Term scale;
  Term zero_point;
};

Quantized quantize_dynamically(Term x) {
  const Term integers = x.then(DynamicQuantize{DynamicScheme::Unsigned});
  return {integers, integers.sibling(1).reshape(Ints{}), integers.sibling(2).reshape(Ints{})};
}

Term lower_dynamic_quantize(Lowering& node) {
  const Quantized x = quantize_dynamically(node.input(0));
  node.set_output(1, x.scale);
  node.set_output(2, x.zero_point);
  return x.integers;
}

Term integer_product(Term a, Term a_zero_point, Term b, Term b_zero_point) {
  return matrix_product(a, b, {nullptr, along_axis(a_zero_point, a, -2), along_axis(b_zero_point, b, -1)});
}

Term lower_matmul_integer(Lowering& node) {
  return integer_product(node.input(0), node.optional_input(2), node.input(1), node.optional_input(3));
}

Term lower_conv_integer(Lowering& node) {
  const Term x = node.input(0);
  const Term weights = node.input(1);
  // The weights' output channels are their first axis in either layout.
  return convolution(
      node, x, weights,
      {nullptr, along_axis(node.optional_input(2), x, -1), along_axis(node.optional_input(3), weights, 0)});
}

Term lower_matmul_integer_to_float(Lowering& node) {
  return scaled_product(node.input(0), node.input(2), node.optional_input(4), node.input(1), node.input(3),
                        node.optional_input(5), node.optional_input(6));
}

Term lower_dynamic_quantize_matmul(Lowering& node) {
  const Quantized a = quantize_dynamically(node.input(0));
  return scaled_product(a.integers, a.scale, a.zero_point, node.input(1), node.input(2), node.optional_input(3),
                        node.optional_input(4));
}

constexpr Operator kOperators[] = {
    {"ConvInteger", lower_conv_integer},
    {"DequantizeLinear", lower_dequantize},
    {"DynamicQuantizeLinear", lower_dynamic_quantize},
    {"MatMulInteger", lower_matmul_integer},
    {"QuantizeLinear", lower_quantize},
    {"com.microsoft.DequantizeLinear", lower_dequantize},
    {"com.microsoft.DynamicQuantizeMatMul", lower_dynamic_quantize_matmul},
    {"com.microsoft.MatMulIntegerToFloat", lower_matmul_integer_to_float},
    {"com.microsoft.QuantizeLinear", lower_quantize},
};

}  // namespace

Term along_axis(Term parameter, Term x, int64_t axis) {
  if (!parameter || parameter.rank() != 1) return parameter;
  if (parameter.dim(0) == 1) return parameter.squeeze({0});
  return parameter.with_trailing_axes(x.rank() - x.axis(axis));
}

Term scaled_product(Term a, Term a_scale, Term a_zero_point, Term b, Term b_scale, Term b_zero_point, Term bias) {
  const Term scale = along_axis(a_scale, a, -2).cast(DataType::Float32) * b_scale.cast(DataType::Float32);
  const Term y =
      (integer_product(a, a_zero_point, b, b_zero_point).cast(DataType::Float32) * scale).cast(a_scale.type());
  return bias ? y + bias : y;
}

std::span<const Operator> quantization_operators() { return kOperators; }

}  // namespace ferrule::onnx
