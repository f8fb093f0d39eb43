#include <algorithm>
#include <cmath>

#include "ferrule/ops/indexing.h"
#include "ferrule/ops/matmul.h"
#include "ferrule/ops/movement.h"
#include "ferrule/ops/reshaping.h"
#include "graph/evaluate.h"
#include "ops/compose.h"
#include "ops/convolution.h"
#include "ops/product.h"
#include "passes/axis_groups.h"
#include "passes/match.h"
#include "passes/rules.h"

namespace ferrule::passes {
namespace {

/// In elements. A larger table is better left in the file.
constexpr int64_t kMaxCopiedTable = int64_t{1} << 20;

/// Whether `value` is the float32 result of a convolution or a matrix product, with one reader.
bool is_foldable_product(const Value* value) {
  const Node* node = value->producer;
  return node && is_product(*node) && is_read_once(value) && value->type == DataType::Float32 && keeps_type(*node);
}

bool are_finite(const Reals& values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(static_cast<float>(value)); });
}

/// `weights` times one factor for each index of `axis`. The factors go into the type, so nothing is copied.
Tensor with_scales(const Tensor& weights, size_t axis, const Reals& factors) {
  const Quantization* old = weights.type().quantization();
  if (old && !old->per_tensor() && (old->block_size != 0 || old->axis != static_cast<int>(axis))) return {};
  Quantization scaled{.axis = static_cast<int>(axis)};
  for (size_t i = 0; i < factors.size(); ++i) {
    const size_t from = old && old->per_tensor() ? 0 : i;
    const auto scale = static_cast<float>(factors[i] * (old ? old->scales[from] : 1));
    if (!std::isfinite(scale) || (!is_float(weights.data_type()) && scale <= 0)) return {};
    scaled.scales.push_back(scale);
    scaled.zero_points.push_back(old ? old->zero_points[from] : 0);
  }
  return weights.reinterpret({weights.data_type(), std::move(scaled)});
}

/// In a grouped transposed convolution, an output channel depends on both the first and the last axis of the weights.
Tensor scaled_by_group(const Tensor& weights, int64_t groups, const Reals& factors) {
  const int64_t width = weights.shape().back();
  if (width == 1 && groups == weights.shape()[0]) return with_scales(weights, 0, factors);
  Reals values = reals(weights);
  const int64_t group_size = weights.size() / groups;
  for (int64_t i = 0; i < weights.size(); ++i) values[i] *= factors[i / group_size * width + i % width];
  return tensor_of_reals(DataType::Float32, weights.shape(), values);
}

/// The weights that scale each output channel by its factor; none if they are not constant or cannot say so.
Tensor scaled_weights(const Node& product, const Reals& factors) {
  const Value* weights = product.input(kWeights);
  if (!weights->data) return {};
  const auto* transposed = product.as<ConvTranspose>();
  if (transposed && transposed->groups > 1) return scaled_by_group(weights->data, transposed->groups, factors);
  return with_scales(weights->data, product.as<Conv>() ? 0 : weights->rank() - 1, factors);
}

/// A copy of `product` whose channel `c` is `factors[c] * old + shifts[c]`. Either list may be empty.
Value* with_affine(Graph& graph, const Node& product, const Reals& factors, const Reals& shifts) {
  Value* old_bias = product.input(kBias);
  if (!are_finite(factors) || !are_finite(shifts)) return nullptr;
  // A product may flush denormals, and a shift so small is there to keep a logarithm finite.
  const auto is_denormal = [](double shift) { return std::fpclassify(static_cast<float>(shift)) == FP_SUBNORMAL; };
  if (!shifts.empty() && std::ranges::all_of(shifts, is_denormal)) return nullptr;
  if (old_bias && (!is_constant(old_bias) || !is_real(old_bias->type))) return nullptr;
  Values inputs = product.inputs;
  inputs.resize(std::max<size_t>(inputs.size(), kBias + 1));
  if (!factors.empty()) {
    const Tensor weights = scaled_weights(product, factors);
    if (!weights) return nullptr;
    inputs[kWeights] = graph.constant(weights, inputs[kWeights]->name);
  }
  if (old_bias || !shifts.empty()) {
    Reals bias = old_bias ? reals(fold(old_bias)) : Reals(shifts.size());
    for (size_t c = 0; c < factors.size(); ++c) bias[c] *= factors[c];
    for (size_t c = 0; c < shifts.size(); ++c) bias[c] += shifts[c];
    inputs[kBias] = graph.constant(tensor_of_reals(DataType::Float32, {std::ssize(bias)}, bias));
  }
  return add_like(graph, product, product.op, inputs)->output();
}

/// Whether `shape`, after any leading 1s, is the end of `whole`.
bool spans_last_axes(const Dims& shape, const Dims& whole) {
  const Dim* first = std::ranges::find_if(shape, [](Dim size) { return size != 1; });
  return std::equal(first, shape.end(), whole.end() - (shape.end() - first));
}

}  // namespace

Value* fold_into_product(Graph& graph, Node& node) {
  const auto* op = node.as<Binary>();
  if (!op || !is_all_float32(node)) return nullptr;
  const size_t side = is_constant(node.input(0)) ? 1 : 0;
  const Value* x = node.input(side);
  if (!is_foldable_product(x)) return nullptr;
  std::optional<Reals> values = per_channel_values(node.input(1 - side), x);
  if (!values) return nullptr;
  const Node& product = *x->producer;
  switch (op->kind) {
    case BinaryKind::Add: return with_affine(graph, product, {}, *values);
    case BinaryKind::Mul: return with_affine(graph, product, *values, {});
    case BinaryKind::Sub:
      if (side == 1) return with_affine(graph, product, Reals(values->size(), -1), *values);
      for (double& value : *values) value = -value;
      return with_affine(graph, product, {}, *values);
    case BinaryKind::Div:
      for (double& value : *values) value = 1 / value;
      return side == 0 ? with_affine(graph, product, *values, {}) : nullptr;
    default: return nullptr;
  }
}

Value* multiply_rows_in_place(Graph& graph, Node& node) {
  Value* result = node.output();
  const Value* flat = before_reshapes(result);
  if (flat == result || !produced_by<MatMul>(flat) || !is_read_once(flat) || result->rank() < 3) return nullptr;
  const Node& product = *flat->producer;
  if (product.input(kWeights)->rank() != 2 || product.inputs.size() > kBias + 1) return nullptr;
  if (result->shape.back() != flat->shape.back()) return nullptr;
  for (const Value* step = operand(result); step != flat; step = operand(step)) {
    if (!is_read_once(step)) return nullptr;
  }
  Dims rows = result->shape;
  rows.back() = product.input(kInput)->shape.back();
  Value* x = reshaped_from(product.input(kInput), rows);
  return x ? with_input(graph, product, kInput, x) : nullptr;
}

Value* one_hot_product_as_gather(Graph& graph, Node& node) {
  if (!node.as<MatMul>() || !is_all_float32(node) || !produced_by<Cast>(node.input(kInput))) return nullptr;
  Value* weights = node.input(kWeights);
  Value* bias = node.input(kBias);
  if (!weights->data || weights->rank() != 2 || weights->data.size() > kMaxCopiedTable || (bias && !bias->data))
    return nullptr;
  const int64_t count = weights->data.shape()[0];
  for (const auto [indices, positions] : operand_orders(operand(node.input(kInput)), BinaryKind::Equal)) {
    if (indices->type != DataType::Int32 && indices->type != DataType::Int64) continue;
    if (indices->rank() != node.output()->rank() || indices->shape.back() != 1 || !positions->data) continue;
    if (positions->rank() == 0 || positions->shape.back() != count || integers(positions->data) != iota(0, count))
      continue;
    if (count == 0 || !are_finite(reals(weights->data))) continue;
    // An index out of range on either side picks one more row, of zeros.
    Value* table = graph.add(Pad{{0}}, {weights, int_vector(graph, {0, 1})});
    if (bias) table = binary(graph, BinaryKind::Add, table, bias);
    Value* rows = graph.add(Unary{UnaryKind::Clamp, -1, static_cast<float>(count)}, {squeeze(graph, indices, {-1})});
    return graph.add(Gather{}, {graph.constant(fold(table), weights->name), rows});
  }
  return nullptr;
}

Value* hoist_to_product(Graph& graph, Node& node) {
  if ((!node.as<Unary>() && !node.as<Binary>()) || !is_all_float32(node)) return nullptr;
  const size_t side = node.as<Binary>() && is_constant(node.input(0)) ? 1 : 0;
  Value* x = node.input(side);
  Value* sums = before_reshapes(x);
  if (sums == x || !is_foldable_product(sums)) return nullptr;
  std::vector<const Node*> reshapes;
  for (const Value* step = x; step != sums; step = operand(step)) {
    if (!is_read_once(step)) return nullptr;
    reshapes.insert(reshapes.begin(), step->producer);
  }

  Values inputs = node.inputs;
  inputs[side] = sums;
  if (node.as<Binary>()) {
    Value*& constant = inputs[1 - side];
    if (!is_constant(constant) || constant->rank() > x->rank()) return nullptr;
    const Dim count = product(constant->shape);
    if (count != 1 && (count != sums->shape.back() || !spans_last_axes(constant->shape, x->shape))) return nullptr;
    constant = graph.constant(fold(constant).reshape(count == 1 ? Shape{} : Shape{count.number()}));
  }
  Value* result = graph.add(node.op, inputs);
  for (const Node* reshape : reshapes) result = with_input(graph, *reshape, 0, result);
  return result;
}

}  // namespace ferrule::passes
