// On an x86 processor without VNNI, ONNX Runtime multiplies uint8 by int8 with an instruction that saturates the sum of
// each two products, which gives wrong results. With weights of uint8 it is exact. So int8 weights are written with 128
// added to them and to their zero points, which means the same.

#include "ferrule/ops/elementwise.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/quantization.h"
#include "formats/onnx/export/exporter.h"
#include "ops/convolution.h"
#include "ops/product.h"
#include "tensor/elements.h"

namespace ferrule::onnx::writing {
namespace {

constexpr int32_t kShift = 128;

bool is_int8_constant(const Value* value) { return value->data && value->type.data_type() == DataType::Int8; }

Value* shifted(Graph& graph, const Tensor& tensor, const std::string& name) {
  const Tensor bytes = tensor.reinterpret(DataType::UInt8).clone();
  for (uint8_t& byte : std::span(bytes.data<uint8_t>(), bytes.size())) byte ^= kShift;
  if (!tensor.type().quantization()) return graph.constant(bytes, name);
  Quantization parameters = *tensor.type().quantization();
  for (int32_t& zero_point : parameters.zero_points) zero_point += kShift;
  return graph.constant(bytes.reinterpret({DataType::UInt8, parameters}), name);
}

/// For a node that has plain int8 at `values`, and their zero points at `zeros`, or else none for a grid of that shape.
void shift_operands(Graph& graph, Node& node, size_t values, size_t zeros, const Shape& grid) {
  const Value* zero_points = node.input(zeros);
  if (!is_int8_constant(node.input(values)) || (zero_points && !zero_points->data)) return;
  Values inputs = node.inputs;
  inputs.resize(std::max(inputs.size(), zeros + 1));
  inputs[values] = shifted(graph, node.input(values)->data, node.input(values)->name);
  inputs[zeros] = shifted(graph, zero_points ? zero_points->data : filled(DataType::Int8, grid, 0), "zero_point");
  graph.name_next_nodes(node.name);
  graph.replace(node.output(), graph.add(node.op, inputs, node.output()->type));
}

}  // namespace

void make_weights_unsigned(Graph& graph) {
  for (Node* product : graph.nodes()) {
    if (product->removed || (!product->as<Conv>() && !product->as<MatMul>())) continue;
    if (product->input(kInput)->type == DataType::UInt8) {
      shift_operands(graph, *product, kWeights, kWeightZeroPoint, {});
      continue;
    }
    Use use{product, kWeights};
    const auto weights = [&] { return use.node->input(use.index); };
    while (weights()->producer && is_view(weights()->producer->op) && !weights()->type.quantization())
      use = {weights()->producer, 0};
    if (produced_by<Cast>(weights())) use = {weights()->producer, 0};
    if (produced_by<Dequantize>(weights())) {
      Node& node = *weights()->producer;
      if (all_known(node.input(1)->shape)) shift_operands(graph, node, 0, 2, to_shape(node.input(1)->shape));
    } else if (is_int8_constant(weights()) && weights()->type.quantization()) {
      graph.redirect(use, shifted(graph, weights()->data, weights()->name));
    }
  }
  graph.tidy();
}

}  // namespace ferrule::onnx::writing
