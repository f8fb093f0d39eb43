#include <algorithm>

#include "ferrule/ops/quantization.h"
#include "ferrule/ops/reshaping.h"
#include "formats/onnx/export/exporter.h"
#include "formats/onnx/linear_attention_loop.h"
#include "graph/evaluate.h"
#include "ops/definitions.h"
#include "ops/linear_attention.h"
#include "ops/resize.h"
#include "tensor/types.h"

namespace ferrule::onnx::writing {
namespace {

/// Whether the node's results are known, and are best written as they are. Quantised weights stay quantised.
bool is_written_as_constant(const Node& node) {
  const bool dequantizes = node.as<Dequantize>() || (node.as<Cast>() && is_quantized(node.input(0)->type));
  const auto is_computed = [](const Value* input) { return input && input->producer && input->data; };
  return std::ranges::all_of(node.outputs, [](const Value* output) { return bool(output->data); }) &&
         (node.as<ShapeOf>() || (!dequantizes && std::ranges::none_of(node.inputs, is_computed)));
}

/// ONNX has one norm that every engine knows: a layer norm with a scale.
bool is_layer_norm(const Normalize& op, const Node& node) {
  const Dims& shape = node.output()->shape;
  const auto spans_axes = [&](const Value* operand) {
    return operand->shape == Dims(shape.end() - op.axes.size(), shape.end());
  };
  return op.center && !op.axes.empty() && op.axes == iota(std::ssize(shape) - std::ssize(op.axes), std::ssize(shape)) &&
         node.input(1) && spans_axes(node.input(1)) && (!node.input(2) || spans_axes(node.input(2)));
}

/// TFLite's way to find the nearest position can round to another than ONNX's. If so, the positions are written out.
Term pick_nearest(const Resize& op, Term x, const Node& node) {
  const Tensor target = node.input(1)->data;
  const auto is_fixed = [&](int64_t axis) { return x.dim(axis).known() && node.output()->shape[axis].known(); };
  if (!op.multiplies || !target || node.input(2) || !std::ranges::all_of(op.axes, is_fixed)) return {};
  Resize dividing = op;
  dividing.multiplies = false;
  const auto positions = [&](const Resize& way, size_t index) {
    return way.taps(index, sizes_or_free(x->shape), sizes_or_free(node.output()->shape), target, {}).positions;
  };
  bool differs = false;
  for (size_t i = 0; i < op.axes.size(); ++i) {
    differs |= positions(op, i) != positions(dividing, i);
    x = x.gather(op.axes[i], x.ints(positions(op, i)));
  }
  return differs ? x : Term();
}

/// Absent if the node's rule can write it as it is.
Term spelled_out(Graph& graph, const Node& node) {
  const auto input = [&](size_t index) { return Term(graph, node.input(index)); };
  const auto real = [&](size_t index) {
    const ElementType type = node.output()->type.quantization() ? DataType::Float32 : node.output()->type;
    return input(index) ? input(index).cast(type) : input(index);
  };
  if (const auto* op = node.as<Attention>()) {
    AttentionSteps steps{*op};
    for (size_t k = 0; k < steps.inputs.size(); ++k)
      steps.inputs[k] = input(k) && is_real(input(k).type()) ? real(k) : input(k);
    return steps.result();
  }
  if (const auto* op = node.as<UpdateCache>())
    return is_real(node.output()->type) ? spell_out(*op, real(0), real(1), input(2), input(3))
                                        : spell_out(*op, input(0), input(1), input(2), input(3));
  if (const auto* op = node.as<Rotary>()) return spell_out(*op, real(0), real(1), real(2));
  if (const auto* op = node.as<Gather>(); op && op->batch_axes > 0) return spell_out(*op, input(0), input(1));
  if (const auto* op = node.as<Normalize>(); op && !is_layer_norm(*op, node)) {
    const Term standard = Standardized(*op, real(0)).values;
    const Term scaled = input(1) ? standard * real(1) : standard;
    return input(2) ? scaled + real(2) : scaled;
  }
  if (const auto* op = node.as<Pad>(); op && op->mode == PadMode::Symmetric) {
    Term x = input(0);
    for (size_t i = 0; i < op->axes.size(); ++i)
      x = x.gather(op->axes[i], x.ints(padded_positions(*op, i, x, input(1))));
    return x;
  }
  const auto* resize = node.as<Resize>();
  return resize && resize->interpolation == Interpolation::Nearest ? pick_nearest(*resize, input(0), node) : Term();
}

}  // namespace

void simplify(Graph& graph) {
  for (const Node* node : graph.nodes()) {
    graph.name_next_nodes(node->name);
    try {
      if (node->as<LinearAttention>()) {
        const LinearAttentionResults loop = linear_attention_loop(graph, node->inputs, false);
        graph.replace(node->output(0), loop.results);
        if (!node->removed) graph.replace(node->output(1), loop.last_state);
        continue;
      }
      if (const Term result = spelled_out(graph, *node))
        graph.replace(node->output(), result.cast(node->output()->type));
    } catch (const NeedsInputs&) {
      continue;  // The node is listed among those that cannot be written.
    }
  }
  graph.tidy();
  for (const Node* node : graph.nodes()) {
    if (node->removed || !is_written_as_constant(*node)) continue;
    const std::string source = is_view(node->op) ? node->input(0)->name : "";
    for (Value* output : node->outputs) {
      graph.replace(output, graph.constant(output->data, output->name.empty() ? source : output->name));
    }
  }
  graph.tidy();
}

}  // namespace ferrule::onnx::writing
