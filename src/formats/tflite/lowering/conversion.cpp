#include <algorithm>
#include <cmath>

#include "ferrule/ops/movement.h"
#include "formats/tflite/lowering.h"
#include "ops/reduction.h"

// Operators that change the type of the elements.
namespace ferrule::tflite {
namespace {

/// Here alone, wide integers are quantised too.
ElementType full_type(const TensorRecord& tensor) {
  if (is_real(tensor.type)) return tensor.type;
  if (!tensor.quantization) fail("tensor '", tensor.name, "' has no scale");
  ElementType type(tensor.type.data_type(), *tensor.quantization);
  check_quantization(type, tensor.shape);
  return type;
}

/// QUANTIZE, which also requantises, and DEQUANTIZE, which also widens float16.
void lower_quantization(Lowering& op) {
  Value* x = op.input(0);
  op.output_type();
  x = with_type(op.graph, x, full_type(op.input_record(0)));
  op.set_output_bits(cast(op.graph, x, full_type(op.output_record())));
}

Value* complex_part(Graph& graph, Value* x, int64_t part) {
  return squeeze(graph, slice(graph, x, -1, part, part + 1), {-1});
}

/// Converts the stored numbers, whatever their scales.
void lower_cast(Lowering& op) {
  const TensorRecord& output = op.output_record();
  Value* x = op.stored_input(0);
  if (op.input_record(0).is_complex && !output.is_complex) x = complex_part(op.graph, x, 0);
  x = cast(op.graph, x, output.type.data_type());
  if (output.is_complex && !op.input_record(0).is_complex) {
    const Pad imaginary_zeros{{static_cast<int64_t>(x->rank())}};
    x = op.graph.add(imaginary_zeros, {unsqueeze(op.graph, x, {-1}), int_vector(op.graph, {0, 1})});
  }
  op.scope.bind(op.output_tensor(0), {with_type(op.graph, x, output.type)});
}

DataType unsigned_of_width(int bits) {
  require(bits >= 8, "elements of ", bits, " bits are not supported");
  return bits == 8 ? DataType::UInt8 : bits == 16 ? DataType::UInt16 : bits == 32 ? DataType::UInt32 : DataType::UInt64;
}

/// A wide element is a last axis of narrow ones, with the lowest bits first.
void lower_bitcast(Lowering& op) {
  Graph& graph = op.graph;
  Value* x = op.input(0);
  const int from = bit_width(x->type.data_type());
  const int to = bit_width(op.output_type().data_type());
  if (from != to) {
    const auto [narrow, wide] = std::minmax(from, to);
    Ints offsets;
    for (int bit = 0; bit < wide; bit += narrow) offsets.push_back(bit);
    Value* shifts = cast(graph, int_vector(graph, offsets), unsigned_of_width(wide));
    x = graph.add(Reinterpret{unsigned_of_width(from)}, {x});
    if (from > to) {
      x = cast(graph, binary(graph, BinaryKind::ShiftRight, unsqueeze(graph, x, {-1}), shifts), unsigned_of_width(to));
    } else {
      require(x->rank() > 0 && !conflict(x->shape.back(), wide / narrow), "the last axis of ", x->shape, " must be ",
              wide / narrow);
      x = binary(graph, BinaryKind::ShiftLeft, cast(graph, x, unsigned_of_width(to)), shifts);
      x = squeeze(graph, graph.add(Reduce{ReduceKind::Sum, {static_cast<int64_t>(x->rank()) - 1}}, {x}), {-1});
    }
  }
  op.set_output_bits(graph.add(Reinterpret{op.output_type()}, {x}));
}

/// Rounds to a grid between the limits, which are nudged so that 0 lies on it.
void lower_fake_quant(Lowering& op) {
  enum { kMin, kMax, kBits, kNarrowRange };
  const FlatTable options = op.options(Options::FakeQuant);
  const int64_t bits = options.integer(kBits);
  require(bits >= 2 && bits <= 16, "num_bits is ", bits, ", not between 2 and 16");
  const auto steps = static_cast<float>((1 << bits) - (options.flag(kNarrowRange) ? 2 : 1));
  const float scale = (options.get<float>(kMax) - options.get<float>(kMin)) / steps;
  require(std::isfinite(scale) && scale > 0, "min must be less than max");
  const float zero_point = std::round(std::clamp(-options.get<float>(kMin) / scale, 0.0F, steps));
  const float lowest = -zero_point * scale;

  Graph& graph = op.graph;
  Value* x = graph.add(Unary{UnaryKind::Clamp, lowest, (steps - zero_point) * scale}, {op.real_input(0)});
  x = binary(graph, BinaryKind::Mul, binary(graph, BinaryKind::Sub, x, lowest), 1 / scale);
  x = unary(graph, UnaryKind::Floor, binary(graph, BinaryKind::Add, x, 0.5));
  op.set_output(binary(graph, BinaryKind::Add, binary(graph, BinaryKind::Mul, x, scale), lowest));
}

constexpr OperatorRule kRules[] = {
    {"QUANTIZE", lower_quantization, "ties round to even"},
    {"DEQUANTIZE", lower_quantization},
    {"DENSIFY", [](Lowering& op) { op.set_output_bits(op.input(0)); }, "sparse weights become dense at load"},
    {"CAST", lower_cast},
    {"BITCAST", lower_bitcast},
    {"FAKE_QUANT", lower_fake_quant},
};

}  // namespace

OperatorRules conversion_rules() { return kRules; }

}  // namespace ferrule::tflite
