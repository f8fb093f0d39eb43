#include "formats/armnn/lowering.h"

namespace ferrule::armnn {
namespace {

using enum UnaryKind;
using enum BinaryKind;

void apply(Lowering& layer, const Unary& function) { layer.set_output(layer.compute(function, {layer.input()})); }

void combine(Lowering& layer, BinaryKind kind) {
  layer.set_output(layer.compute(Binary{kind}, {layer.input(0), layer.input(1)}));
}

template <UnaryKind Kind>
void lower_unary(Lowering& layer) {
  apply(layer, {Kind});
}

template <BinaryKind Kind>
void lower_binary(Lowering& layer) {
  combine(layer, Kind);
}

void lower_activation(Lowering& layer) {
  enum { kFunction, kA, kB };
  enum { kSigmoid, kTanh, kLinear, kPlainRelu, kBounded, kSoft, kLeaky, kAbs, kSqrt, kSquare, kElu, kHardSwish, kGelu };
  const float a = layer.descriptor().get<float>(kA);
  const float b = layer.descriptor().get<float>(kB);
  switch (const int function = layer.descriptor().get<uint8_t>(kFunction)) {
    case kSigmoid: return apply(layer, {Sigmoid});
    case kTanh:
      return a == 1 && b == 1 ? apply(layer, {Tanh}) : layer.set_output((layer.real_input() * b).unary(Tanh) * a);
    case kLinear: return layer.set_output(layer.real_input() * a + b);
    case kPlainRelu: return apply(layer, kRelu);
    case kBounded: return apply(layer, {Clamp, b, a});
    case kSoft: return apply(layer, {Softplus});
    case kLeaky: return apply(layer, {LeakyRelu, a});
    case kAbs: return apply(layer, {Abs});
    case kSqrt: return apply(layer, {Sqrt});
    case kSquare: return layer.set_output(layer.compute(Binary{Mul}, {layer.input(), layer.input()}));
    case kElu: return apply(layer, {Elu, a});
    case kHardSwish: return apply(layer, {HardSwish});
    case kGelu: return apply(layer, {Gelu});
    default: fail("the activation ", function, " is unknown");
  }
}

void lower_any_unary(Lowering& layer) {
  apply(layer, {choice(layer.descriptor(), 0, {Abs, Rsqrt, Sqrt, Exp, Neg, Not, Log, Sin, Ceil}, "operation")});
}

void lower_any_binary(Lowering& layer) {
  combine(layer,
          choice(layer.descriptor(), 0, {Add, Div, Max, Min, Mul, Sub, SquaredDifference, Pow, FloorDiv}, "operation"));
}

void lower_logical(Lowering& layer) { combine(layer, choice(layer.descriptor(), 0, {And, Or}, "operation")); }

struct Comparison {
  BinaryKind kind;
  bool is_swapped = false;
};

void compare(Lowering& layer, Comparison comparison) {
  const size_t first = comparison.is_swapped ? 1 : 0;
  layer.set_output(layer.input(first).binary(comparison.kind, layer.input(1 - first)));
}

void lower_comparison(Lowering& layer) {
  constexpr Comparison kAll[] = {{Equal}, {Less, true}, {LessEqual, true}, {Less}, {LessEqual}, {NotEqual}};
  compare(layer, choice(layer.descriptor(), 0, kAll, "comparison"));
}

void lower_quantization(Lowering& layer) {
  require(is_real(layer.input().type()) && is_real(layer.output().type), "the input, ", layer.input().type(),
          ", and the output, ", layer.output().type, ", must be floats or have scales");
  layer.set_output(layer.input());
}

/// Converts the stored numbers, whatever their scales. It rounds to 8 and 16 bits, and truncates to more.
void lower_cast(Lowering& layer) {
  const Term x = layer.input();
  const Term stored(x.graph(), with_type(x.graph(), x, x.type().data_type()));
  const DataType to = layer.output().type.data_type();
  const bool rounds = !is_float(to) && to != DataType::Bool && bit_width(to) <= 16;
  layer.set_output_bits(rounds ? stored.cast(DataType::Float32).cast({to, 1, 0}) : stored.cast(to));
}

constexpr LayerRule kRules[] = {
    {"Activation", lower_activation},
    {"ElementwiseUnary", lower_any_unary},
    {"Abs", lower_unary<Abs>},
    {"Floor", lower_unary<Floor>},
    {"Rsqrt", lower_unary<Rsqrt>},

    {"ElementwiseBinary", lower_any_binary},
    {"LogicalBinary", lower_logical},
    {"Addition", lower_binary<Add>},
    {"Division", lower_binary<Div>},
    {"Maximum", lower_binary<Max>},
    {"Minimum", lower_binary<Min>},
    {"Multiplication", lower_binary<Mul>},
    {"Prelu", lower_binary<PRelu>},
    {"Subtraction", lower_binary<Sub>},

    {"Comparison", lower_comparison},
    {"Equal", [](Lowering& layer) { compare(layer, {Equal}); }},
    {"Greater",
     [](Lowering& layer) {
       compare(layer, {Less, true});
     }},

    {"Cast", lower_cast},
    {"Dequantize", lower_quantization},
    {"Quantize", lower_quantization},
};

}  // namespace

LayerRules elementwise_rules() { return kRules; }

}  // namespace ferrule::armnn
