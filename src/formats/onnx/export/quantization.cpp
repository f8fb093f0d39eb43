// Quantisation whose parameters are tensors.

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "ferrule/ops/quantization.h"
#include "formats/onnx/export/exporter.h"
#include "tensor/elements.h"
#include "tensor/types.h"

namespace ferrule::onnx::writing {
namespace {

enum : size_t { kValues, kScale, kZeroPoint };

/// Writes the node as QuantizeLinear or DequantizeLinear. False if its parameters have a shape that those do not take.
bool write_linear(Exporter& out, std::string_view op, int64_t axis, int64_t block_size, DataType integers) {
  const Node& node = out.node();
  const Value* scale = node.input(kScale);
  const Value* zero_point = node.input(kZeroPoint);
  const auto varies = [](Dim size) { return size != 1; };
  const int64_t varying = std::ranges::count_if(scale->shape, varies);
  const bool fits =
      block_size > 0 || (varying <= 1 && (!zero_point || product(zero_point->shape) == product(scale->shape)));
  if (!fits || (bit_width(integers) > 16 && !node.input(kValues)->data)) return false;
  if (bit_width(integers) == 16 || block_size > 0 || scale->type != DataType::Float32) out.need_opset(21);

  Attributes attributes;
  if (block_size > 0) {
    attributes = {{"axis", axis}, {"block_size", block_size}};
  } else if (varying == 1) {
    const int64_t from_end = scale->shape.end() - std::ranges::find_if(scale->shape, varies);
    attributes = {{"axis", std::ssize(node.output()->shape) - from_end}};
  }
  const auto parameter = [&](size_t index) {
    const Value* given = node.input(index);
    if (block_size > 0 || std::cmp_equal(given->rank(), varying)) return out.stored(index);
    if (given->data) return out.constant(given->data.reshape(Shape(varying, given->data.size())), given->name);
    return out.add("Reshape", {out.stored(index), out.ints(Ints(varying, -1))});
  };
  // Only its zero point tells a QuantizeLinear what type to give.
  const bool quantizes = node.as<Quantize>();
  const auto zeros = [&] {
    return filled(integers, block_size > 0 ? to_shape(scale->shape) : Shape(varying, product(scale->shape).number()),
                  0);
  };
  const Ints layout = attributes.empty() ? out.layout() : Ints();
  const Wires operands{out.input(kValues, layout), parameter(kScale),
                       zero_point  ? parameter(kZeroPoint)
                       : quantizes ? out.constant(zeros())
                                   : Wire()};
  out.set(out.add(op, operands, attributes, quantizes ? integers : scale->type.data_type()), layout);
  return true;
}

Wire clipped(Exporter& out, const Wire& x, double lowest, double highest) {
  return out.add("Clip", {x, out.scalar(x.type, lowest), out.scalar(x.type, highest)});
}

void quantize(Exporter& out) {
  const Quantize& op = out.op<Quantize>();
  if (write_linear(out, "QuantizeLinear", op.axis, op.block_size, op.to)) return;
  require(op.block_size == 0, "ONNX cannot quantise blocks to ", op.to);
  Wire steps = out.add("Round", {out.add("Div", {out.input(kValues), out.input(kScale)})});
  if (out.node().input(kZeroPoint)) steps = out.add("Add", {steps, out.cast(out.stored(kZeroPoint), steps.type)});
  const IntegerRange range = range_of(op.to);
  out.set(clipped(out, steps, static_cast<double>(range.lowest), static_cast<double>(range.highest)));
}

void dequantize(Exporter& out) {
  const Dequantize& op = out.op<Dequantize>();
  if (write_linear(out, "DequantizeLinear", op.axis, op.block_size, out.node().input(kValues)->type.data_type()))
    return;
  require(op.block_size == 0, "ONNX cannot dequantise such blocks");
  const Ints layout = out.shared_layout();
  const Wire scale = out.input(kScale, layout);
  Wire steps = out.cast(out.stored(kValues, layout), scale.type);
  if (out.node().input(kZeroPoint))
    steps = out.add("Sub", {steps, out.cast(out.stored(kZeroPoint, layout), scale.type)});
  out.set(out.add("Mul", {steps, scale}), layout);
}

/// ONNX has an operator for its own scheme, on a whole tensor. The others are spelled out, with ties to even.
void quantize_dynamically(Exporter& out) {
  const DynamicQuantize& op = out.op<DynamicQuantize>();
  const Ints layout = out.layout();
  const Wire x = out.cast(out.input(0, layout), DataType::Float32);
  const auto number = [&](double value) { return out.scalar(x.type, value); };
  Wires results;
  if (op.scheme == DynamicScheme::Unsigned && op.outer_axes == 0) {
    results = out.add_node("DynamicQuantizeLinear", {x}, {}, {DataType::UInt8, DataType::Float32, DataType::UInt8});
    for (const size_t k : {1, 2}) results[k] = out.add("Reshape", {results[k], out.ints(Ints(layout.size(), 1))});
  } else {
    const Ints place = inverse_permutation(layout);
    const Wire axes = out.ints({place.begin() + op.outer_axes, place.end()});
    const auto extreme = [&](std::string_view kind) {
      return out.add(kind, {out.add(text("Reduce", kind), {x, axes}, {{"noop_with_empty_axes", 1}}), number(0)});
    };
    const Wire below = out.add("Neg", {extreme("Min")});
    const bool symmetric = op.scheme == DynamicScheme::Symmetric;
    const double lowest = symmetric ? -127 : op.scheme == DynamicScheme::Unsigned ? 0 : -128;
    const double steps = symmetric ? 127 : 255;
    const Wire span = out.add(symmetric ? "Max" : "Add", {below, extreme("Max")});
    const Wire is_empty = out.add("Equal", {span, number(0)}, {}, DataType::Bool);
    const auto unless_empty = [&](const Wire& wire, double other) {
      return out.add("Where", {is_empty, number(other), wire}, {}, x.type);
    };
    const Wire scale = unless_empty(out.add("Div", {span, number(steps)}), 1);
    const auto in_steps = [&](const Wire& real) { return out.add("Round", {out.add("Div", {real, scale})}); };
    const Wire zero_point = unless_empty(symmetric ? number(0) : out.add("Add", {in_steps(below), number(lowest)}), 0);
    results = {clipped(out, out.add("Add", {in_steps(x), zero_point}), lowest, symmetric ? steps : lowest + steps),
               scale, zero_point};
  }
  for (size_t k = 0; k < results.size(); ++k) out.set(results[k], layout, k);
}

constexpr Rule kRules[] = {
    {"Quantize", quantize}, {"Dequantize", dequantize}, {"DynamicQuantize", quantize_dynamically}};

}  // namespace

Rules quantization_rules() { return kRules; }

}  // namespace ferrule::onnx::writing
