#include "formats/tflite/lowering/product.h"

#include <algorithm>

namespace ferrule::tflite {
namespace {

/// Whether the scales can be applied after an integer product. Other weights are dequantised instead.
bool suits_integer_product(const ElementType& type, size_t channel_axis) {
  const Quantization& quantization = *type.quantization();
  const bool by_channel = quantization.block_size == 0 && quantization.axis == static_cast<int>(channel_axis);
  return bit_width(type.data_type()) <= 8 && !is_unsigned(type.data_type()) &&
         (quantization.per_tensor() || by_channel) &&
         std::ranges::all_of(quantization.zero_points, [](int32_t zero_point) { return zero_point == 0; });
}

Value* hybrid_product(Graph& graph, const Op& product, Value* x, Value* weights, Value* bias, HybridInput hybrid) {
  const Node* quantized = graph.add_node(DynamicQuantize{hybrid.scheme, hybrid.outer_axes}, {x});
  Value* zero_points = hybrid.scheme == DynamicScheme::Symmetric ? nullptr : quantized->output(2);
  Value* sums = graph.add(
      product, {quantized->output(0), with_type(graph, weights, weights->type.data_type()), nullptr, zero_points});

  const std::vector<float>& scales = weights->type.quantization()->scales;
  Value* weight_scales =
      graph.constant(tensor_of_reals(DataType::Float32, {std::ssize(scales)}, Reals(scales.begin(), scales.end())));
  Value* y = graph.add(Dequantize{}, {sums, binary(graph, BinaryKind::Mul, quantized->output(1), weight_scales)});
  return bias ? binary(graph, BinaryKind::Add, y, bias) : y;
}

}  // namespace

Value* with_true_sign(Graph& graph, Value* weights) {
  const ElementType& type = weights->type;
  if (type.data_type() != DataType::UInt8 || !is_quantized(type) || !is_uniform(type) || zero_point_of(type) != 0) {
    return weights;
  }
  return graph.add(Reinterpret{{DataType::Int8, scale_of(type), 0}}, {weights});
}

Value* add_product(Graph& graph, const Op& product, Value* x, Value* weights, size_t channel_axis, Value* bias,
                   const ElementType& result, std::optional<HybridInput> hybrid) {
  require(is_real(x->type) && is_real(weights->type), "the operands, ", x->type, " and ", weights->type,
          ", must be floats or have scales");
  if (hybrid && x->type == DataType::Float32 && is_quantized(weights->type)) {
    weights = with_true_sign(graph, weights);
    if (suits_integer_product(weights->type, channel_axis)) {
      return cast(graph, hybrid_product(graph, product, x, weights, bias, *hybrid), result);
    }
  }
  if (!is_real(result)) {
    // The sums themselves.
    require(is_quantized(x->type) && is_quantized(weights->type) && is_uniform(weights->type) &&
                bit_width(result.data_type()) >= 32,
            "the output, ", result, ", must be a float or have a scale");
    const auto zero_point = [&](Value* operand) {
      return scalar(graph, operand->type.data_type(), zero_point_of(operand->type));
    };
    const auto stored = [&](Value* operand) { return with_type(graph, operand, operand->type.data_type()); };
    return graph.add(product, {stored(x), stored(weights), bias, zero_point(x), zero_point(weights)}, result);
  }
  return graph.add(product, {x, weights, bias}, result);
}

Value* bias_input(const Lowering& op, size_t index) {
  if (!op.has(index)) return nullptr;
  Value* bias = op.stored_input(index);
  if (product(bias->shape) == 0) return nullptr;
  return bias->rank() == 1 ? bias : reshape(op.graph, bias, {-1});
}

}  // namespace ferrule::tflite
