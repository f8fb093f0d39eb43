// An operator on quantised tensors means "dequantise, compute, quantise", so a float operator that has such Casts on
// all sides may take their types instead. Only 8-bit ones do: wider integers are no faster than floats.

#include <algorithm>
#include <cmath>

#include "ferrule/ops/matmul.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/normalization.h"
#include "ferrule/ops/quantization.h"
#include "graph/evaluate.h"
#include "ops/compose.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/product.h"
#include "ops/reduction.h"
#include "ops/resize.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

/// How many nodes a quantising Cast looks through for an operator to join. The limit keeps a sweep linear.
constexpr int kMaxReach = 6;
/// How far, in steps of the output, rounding a bias to the units of the sum may move a result.
constexpr double kMaxBiasError = 1.0 / 16;
/// The most products of 8-bit numbers whose sum is sure to fit int32.
constexpr int64_t kMaxIntegerDepth = INT32_MAX / (255 * 255);

bool has_byte_steps(const ElementType& type) {
  return is_quantized(type) && is_uniform(type) && bit_width(type.data_type()) == 8;
}

/// What `value` was dequantised from, if that has one scale and the integers of `type`.
Value* dequantized_from(const Value* value, const ElementType& type) {
  Value* source = widened_from(value);
  return source && has_byte_steps(source->type) && source->type.data_type() == type.data_type() ? source : nullptr;
}

/// How many of the first inputs hold the elements that the node works on.
size_t data_input_count(const Node& node) { return node.as<Binary>() || node.as<Concat>() ? node.inputs.size() : 1; }

/// Whether quantising the inputs gives the same as quantising the result.
bool commutes_with_quantizing(const Node& node) {
  if (const auto* op = node.as<Pool>()) return op->kind == PoolKind::Max;
  if (const auto* op = node.as<Resize>()) return op->interpolation == Interpolation::Nearest && !op->antialias;
  return is_plain_view(node) || node.as<Concat>() || node.as<Pad>() || node.as<Tile>() || node.as<Expand>() ||
         is_unary(node.output(), UnaryKind::Clamp);
}

bool has_integer_form(const Node& node) {
  using enum BinaryKind;
  if (const auto* op = node.as<Binary>()) {
    return op->kind == Add || op->kind == Sub || op->kind == Mul || op->kind == Min || op->kind == Max;
  }
  if (const auto* op = node.as<Reduce>()) return op->kind != ReduceKind::Product && op->kind != ReduceKind::LogSumExp;
  return node.as<Unary>() || node.as<Pool>() || node.as<Resize>() || node.as<Softmax>();
}

/// A product's bias as int32 in the units of its sums; none if those cannot express it.
Tensor integer_bias(Value* bias, const ElementType& input, const ElementType& weights, const ElementType& output) {
  if (!is_constant(bias) || !is_real(bias->type)) return {};
  const Tensor& data = widened_from(bias) ? operand(bias)->data : bias->data;
  const Requantization constants(input, weights, data, output, data.size());
  const Reals wanted = reals(data);
  for (size_t c = 0; c < wanted.size(); ++c) {
    const double steps = static_cast<double>(constants.bias[c]) * constants.multipliers[c];
    const bool fits = std::abs(constants.bias[c]) <= INT32_MAX;
    if (!fits || !(std::abs(steps - wanted[c] / scale_of(output)) <= kMaxBiasError)) return {};
  }
  return tensor_of_integers(DataType::Int32, data.shape(), constants.bias);
}

size_t channel_axis_of(const Node& product) { return product.as<Conv>() ? 0 : product.input(kWeights)->rank() - 1; }

/// The operands with which a float node gives `type` directly.
struct IntegerForm {
  Values inputs;
  Tensor bias;
};

std::optional<IntegerForm> integer_product(const Node& node, const ElementType& type) {
  Value* x = dequantized_from(node.input(kInput), type);
  Value* weights = widened_from(node.input(kWeights)) ? operand(node.input(kWeights)) : node.input(kWeights);
  if (!x || bit_width(weights->type.data_type()) > 8 || node.inputs.size() > kBias + 1) return std::nullopt;
  if (arithmetic_of(x->type, weights->type, channel_axis_of(node), type) != Arithmetic::Requantized)
    return std::nullopt;
  if (!node.input(kBias)) return IntegerForm{{x, weights}};
  const Tensor bias = integer_bias(node.input(kBias), x->type, weights->type, type);
  return bias ? std::optional(IntegerForm{{x, weights}, bias}) : std::nullopt;
}

std::optional<IntegerForm> integer_form(const Node& node, const ElementType& type) {
  if (is_product(node)) return integer_product(node, type);
  if (!has_integer_form(node)) return std::nullopt;
  IntegerForm form{node.inputs};
  for (size_t k = 0; k < data_input_count(node); ++k) {
    form.inputs[k] = dequantized_from(node.input(k), type);
    if (!form.inputs[k]) return std::nullopt;
  }
  return form;
}

/// Whether `value` can be had in `type` with no float tensor on the way.
bool can_avoid_floats(const Value* value, const ElementType& type, int reach) {
  if (is_constant(value) || dequantized_from(value, type)) return true;
  const Node* node = value->producer;
  if (reach == 0 || !node || !is_read_once(value) || value->type != DataType::Float32) return false;
  if (integer_form(*node, type)) return true;
  const auto can_follow = [&](const Value* input) { return can_avoid_floats(input, type, reach - 1); };
  return commutes_with_quantizing(*node) &&
         std::ranges::all_of(std::span(node->inputs).first(data_input_count(*node)), can_follow);
}

}  // namespace

Value* quantize_operator(Graph& graph, Node& node) {
  const ElementType& type = node.output()->type;
  if (!node.as<Cast>() || !has_byte_steps(type)) return nullptr;
  const Value* result = node.input(0);
  if (!result->producer || is_constant(result) || widened_from(result)) return nullptr;
  if (!can_avoid_floats(result, type, kMaxReach)) return nullptr;

  const Node& source = *result->producer;
  graph.name_next_nodes(source.name);
  if (std::optional<IntegerForm> form = integer_form(source, type)) {
    if (form->bias) form->inputs.push_back(graph.constant(form->bias));
    return graph.add(source.op, form->inputs, type);
  }
  Values inputs = source.inputs;
  for (size_t k = 0; k < data_input_count(source); ++k) inputs[k] = cast(graph, inputs[k], type);
  return graph.add(source.op, inputs, type);
}

Value* multiply_as_integers(Graph& graph, Node& node) {
  // A depthwise convolution has too little arithmetic to gain.
  const bool is_dense = node.as<MatMul>() || (node.as<Conv>() && node.as<Conv>()->groups == 1);
  if (!is_dense || node.output()->type != DataType::Float32) return nullptr;
  Value* x = widened_from(node.input(kInput));
  const Tensor& weights = node.input(kWeights)->data;
  Value* bias = node.input(kBias);
  if (!x || !has_byte_steps(x->type) || !weights || weights.size() == 0 || bit_width(weights.data_type()) != 8)
    return nullptr;
  const size_t axis = channel_axis_of(node);
  if (arithmetic_of(x->type, weights.type(), axis, x->type) != Arithmetic::Requantized) return nullptr;
  if (weights.size() / weights.shape()[axis] > kMaxIntegerDepth || (bias && bias->type != DataType::Float32))
    return nullptr;

  const Quantization& parameters = *weights.type().quantization();
  const Ints zero_points(parameters.zero_points.begin(), parameters.zero_points.end());
  Reals units(parameters.scales.begin(), parameters.scales.end());
  for (double& unit : units) unit *= scale_of(x->type);
  const DataType stored = x->type.data_type();
  Values inputs{graph.add(Reinterpret{stored}, {x}), graph.constant(weights.reinterpret(weights.data_type())), nullptr,
                scalar(graph, stored, zero_point_of(x->type))};
  if (zero_points != Ints(zero_points.size())) {
    const Shape grid = parameter_shape(parameters, weights.shape());
    inputs.push_back(graph.constant(tensor_of_integers(weights.data_type(), grid, zero_points)));
  }
  Value* scales = graph.constant(tensor_of_reals(DataType::Float32, {std::ssize(units)}, units));
  Value* y = graph.add(Dequantize{}, {graph.add(node.op, inputs), scales});
  return bias ? binary(graph, BinaryKind::Add, y, bias) : y;
}

Value* recognize_scaled_sums(Graph& graph, Node& node) {
  if (!node.as<Binary>() || !is_all_float32(node)) return nullptr;
  for (const auto [floats, scale] : operand_orders(node.output(), BinaryKind::Mul)) {
    if (!produced_by<Cast>(floats) || !is_read_once(floats)) continue;
    Value* sums = operand(floats);
    if (sums->type != DataType::Int32 || !sums->producer || !is_product(*sums->producer)) continue;
    if (broadcast(sums->shape, scale->shape) == sums->shape) return graph.add(Dequantize{}, {sums, scale});
  }
  return nullptr;
}

}  // namespace ferrule::passes
