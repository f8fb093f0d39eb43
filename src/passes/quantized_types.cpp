// ONNX spells a quantised operator as a float one between Dequantize and Quantize nodes. The first step towards an
// integer operator is to move constant parameters into the types, which leaves Casts.

#include <algorithm>
#include <cmath>

#include "ferrule/ops/indexing.h"
#include "ferrule/ops/quantization.h"
#include "graph/evaluate.h"
#include "ops/pooling.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

enum : size_t { kValues, kScale, kZeroPoint };

/// The axis along which parameters of `shape` vary once they are broadcast to `rank`; none if there are several.
std::optional<int> varying_axis(const Shape& shape, size_t rank) {
  const auto varies = [](int64_t size) { return size != 1; };
  if (std::ranges::count_if(shape, varies) > 1) return std::nullopt;
  return rank - (shape.end() - std::ranges::find_if(shape, varies));
}

/// The type that gives `stored` integers the parameters of a Quantize or Dequantize; none if no type can.
std::optional<ElementType> quantized_type(const Node& node, DataType stored, int64_t axis, int64_t block_size) {
  const Value* x = node.input(kValues);
  Value* scale = node.input(kScale);
  Value* zero_point = node.input(kZeroPoint);
  if (!is_constant(scale) || scale->type != DataType::Float32 || (zero_point && !zero_point->data)) return std::nullopt;
  if (is_float(stored) || stored == DataType::Bool || bit_width(stored) > 32) return std::nullopt;
  const Tensor scales = fold(scale);
  if (scales.size() == 0) return std::nullopt;

  Quantization parameters{.axis = static_cast<int>(axis), .block_size = block_size};
  if (block_size == 0) {
    const std::optional<int> along = varying_axis(scales.shape(), x->rank());
    if (!along) return std::nullopt;
    parameters.axis = *along;
  }
  parameters.scales.resize(scales.size());
  read_floats(scales, parameters.scales.data());
  parameters.zero_points.resize(scales.size());
  if (zero_point) {
    if (zero_point->type != stored || !broadcasts_to(zero_point->shape, scale->shape)) return std::nullopt;
    std::ranges::copy(integers(zero_point->data.broadcast(scales.shape())), parameters.zero_points.begin());
  }
  // Only the scales of blocks that are never quantised to may be zero or negative.
  const bool is_signed = block_size > 0 && !parameters.per_tensor() && node.as<Dequantize>();
  if (!std::ranges::all_of(parameters.scales, [&](float s) { return std::isfinite(s) && (s > 0 || is_signed); }))
    return std::nullopt;
  if (is_constant(x)) {
    const bool fits = element_count(parameter_shape(parameters, to_shape(x->shape))) == scales.size();
    return fits ? std::optional(ElementType(stored, std::move(parameters))) : std::nullopt;
  }
  if (scales.size() > 1 && (block_size > 0 || x->shape[parameters.axis] != scales.size())) return std::nullopt;
  // Only constants have scales that differ, or integers that are not bytes or words.
  const auto is_repeated = [](const auto& all) { return std::ranges::count(all, all[0]) == std::ssize(all); };
  if (!is_repeated(parameters.scales) || !is_repeated(parameters.zero_points)) return std::nullopt;
  if (bit_width(stored) != 8 && bit_width(stored) != 16) return std::nullopt;
  return ElementType(stored, parameters.scales[0], parameters.zero_points[0]);
}

/// Whether each result is one of the elements of the first input, and there are no more of them as a rule.
bool picks_elements(const Node& node) {
  const auto* pool = node.as<Pool>();
  return is_plain_view(node) || node.as<Gather>() || (pool && pool->kind == PoolKind::Max && always_meets_input(*pool));
}

}  // namespace

Value* move_quantization_into_type(Graph& graph, Node& node) {
  Value* x = node.input(kValues);
  if (const auto* op = node.as<Quantize>(); op && x->type == DataType::Float32 && node.output()->type == op->to) {
    const std::optional<ElementType> type = quantized_type(node, op->to, op->axis, op->block_size);
    return type ? graph.add(Reinterpret{op->to}, {graph.add(Cast{*type}, {x})}) : nullptr;
  }
  if (const auto* op = node.as<Dequantize>(); op && node.output()->type == DataType::Float32) {
    const std::optional<ElementType> type = quantized_type(node, x->type.data_type(), op->axis, op->block_size);
    return type ? graph.add(Cast{DataType::Float32}, {graph.add(Reinterpret{*type}, {x})}) : nullptr;
  }
  return nullptr;
}

Value* sink_dequantization(Graph& graph, Node& node) {
  if (!picks_elements(node) || !keeps_type(node)) return nullptr;
  const Value* converted = node.input(0);
  if (!produced_by<Cast>(converted) && !produced_by<Reinterpret>(converted)) return nullptr;
  Value* x = operand(converted);
  const bool drops_parameters = produced_by<Reinterpret>(converted) && converted->type == x->type.data_type();
  if (x->data || !is_quantized(x->type) || !is_uniform(x->type)) return nullptr;
  if (!drops_parameters && !widened_from(converted)) return nullptr;
  Values inputs = node.inputs;
  inputs[0] = x;
  return graph.add(converted->producer->op, {graph.add(node.op, inputs, x->type)});
}

}  // namespace ferrule::passes
