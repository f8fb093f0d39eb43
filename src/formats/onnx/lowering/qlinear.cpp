#include "ferrule/ops/quantization.h"
#include "formats/onnx/lowering/quantization.h"
#include "formats/onnx/lowering/shared.h"
#include "formats/onnx/operators.h"

// Each of these operators is its float form between a Dequantize and a Quantize. Passes turn such groups into integer
// operators, however the model spells them.
namespace ferrule::onnx {
namespace {

Term scale_at(Lowering& node, size_t index) { return node.input(index).cast(DataType::Float32); }

/// The input at `index`, whose scale and zero point follow it. If they are vectors, they run along `axis`.
Term real_input(Lowering& node, size_t index, int64_t axis = -1) {
  const Term x = node.input(index);
  return x.then(Dequantize{},
                {along_axis(scale_at(node, index + 1), x, axis), along_axis(node.optional_input(index + 2), x, axis)});
}

/// `y`, quantised with the scale at `index` and the zero point after it. Without that, it has the type of input 0.
Term quantized(Lowering& node, Term y, size_t index, int64_t axis = -1) {
  const Term zero_point = node.optional_input(index + 1);
  const Quantize op{(zero_point ? zero_point : node.input(0)).type().data_type()};
  return y.then(op, {along_axis(scale_at(node, index), y, axis), along_axis(zero_point, y, axis)});
}

/// The optional bias of a product, which counts units of the scale of input 0 times that of input 3.
Term real_bias(Lowering& node, size_t index) {
  const Term bias = node.optional_input(index);
  return bias ? bias.then(Dequantize{}, {along_axis(scale_at(node, 1) * scale_at(node, 4), bias, -1)}) : bias;
}

Term lower_conv(Lowering& node) {
  const bool is_channels_last = node.flag("channels_last");
  const Term x = real_input(node, 0);
  const Term y =
      convolution(node, is_channels_last ? x.channels_first() : x, real_input(node, 3, 0), {real_bias(node, 8)});
  return quantized(node, is_channels_last ? y.channels_last() : y, 6);
}

Term lower_matmul(Lowering& node) {
  return quantized(node, matrix_product(real_input(node, 0, -2), real_input(node, 3)), 6, -2);
}

Term lower_gemm(Lowering& node) {
  const Term bias = real_bias(node, 6);
  const Term b = real_input(node, 3, node.flag("transB") ? 0 : 1);
  const Term y = gemm(node, real_input(node, 0), b, bias ? bias * node.real("alpha", 1) : bias);
  return node.has_input(7) ? quantized(node, y, 7) : y;
}

template <BinaryKind kKind>
Term lower_binary(Lowering& node) {
  return quantized(node, real_input(node, 0).binary(kKind, real_input(node, 3)), 6);
}

Term lower_sigmoid(Lowering& node) { return quantized(node, real_input(node, 0).unary(UnaryKind::Sigmoid), 3); }

Term lower_leaky_relu(Lowering& node) {
  return quantized(node, real_input(node, 0).then(Unary{UnaryKind::LeakyRelu, node.real("alpha", 0.01F)}), 3);
}

Term lower_softmax(Lowering& node) {
  return quantized(node, softmax_as_of(node.integer("opset"), real_input(node, 0), node.integer("axis", -1)), 3);
}

Term lower_where(Lowering& node) {
  return quantized(node, node.input(0).select(real_input(node, 1), real_input(node, 4)), 7);
}

Term lower_concat(Lowering& node) {
  Values others;
  for (size_t k = 5; k < node.input_count(); k += 3) others.push_back(real_input(node, k));
  return quantized(node, real_input(node, 2).concat(node.integer("axis"), others), 0);
}

Term global_average_pool(Lowering& /*node*/, Term x) { return global_pool(ReduceKind::Mean, x); }

template <Term (*kPool)(Lowering&, Term)>
Term lower_pool(Lowering& node) {
  const Term x = real_input(node, 0);
  return quantized(node, node.flag("channels_last") ? kPool(node, x) : kPool(node, x.channels_last()).channels_first(),
                   3);
}

constexpr Operator kOperators[] = {
    {"QLinearConv", lower_conv},
    {"QLinearMatMul", lower_matmul},
    {"com.microsoft.QGemm", lower_gemm},
    {"com.microsoft.QLinearAdd", lower_binary<BinaryKind::Add>},
    {"com.microsoft.QLinearAveragePool", lower_pool<average_pool>},
    {"com.microsoft.QLinearConcat", lower_concat},
    {"com.microsoft.QLinearConv", lower_conv},
    {"com.microsoft.QLinearGlobalAveragePool", lower_pool<global_average_pool>},
    {"com.microsoft.QLinearLeakyRelu", lower_leaky_relu},
    {"com.microsoft.QLinearMul", lower_binary<BinaryKind::Mul>},
    {"com.microsoft.QLinearSigmoid", lower_sigmoid},
    {"com.microsoft.QLinearSoftmax", lower_softmax},
    {"com.microsoft.QLinearWhere", lower_where},
};

}  // namespace

std::span<const Operator> qlinear_operators() { return kOperators; }

}  // namespace ferrule::onnx
