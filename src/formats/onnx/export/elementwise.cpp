#include <cmath>
#include <numbers>

#include "base/fail.h"
#include "ferrule/ops/elementwise.h"
#include "formats/onnx/export/exporter.h"
#include "tensor/types.h"

namespace ferrule::onnx::writing {
namespace {

Wire with_number(Exporter& out, std::string_view op, const Wire& x, double number) {
  return out.add(op, {x, out.scalar(x.type, number)});
}

/// x * (1 + gate) / 2, in the order that engines recognise as a GELU.
Wire gated(Exporter& out, const Wire& x, const Wire& gate) {
  return with_number(out, "Mul", out.add("Mul", {x, with_number(out, "Add", gate, 1)}), 0.5);
}

Wire unary_result(Exporter& out, const Unary& op, const Wire& x) {
  using enum UnaryKind;
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const auto bound = [&](float limit) { return std::isfinite(limit) ? out.scalar(x.type, limit) : Wire(); };
  switch (op.kind) {
    case Rsqrt: return out.add("Reciprocal", {out.add("Sqrt", {x})});
    case Clamp:
      if (op == kRelu && is_float(x.type)) return out.add("Relu", {x});
      return out.add("Clip", {x, bound(op.alpha), bound(op.beta)});
    case LeakyRelu:
    case ThresholdedRelu:
    case Elu: return out.add(name_of(op.kind), {x}, {{"alpha", op.alpha}});
    case HardSigmoid: return out.add("HardSigmoid", {x}, {{"alpha", op.alpha}, {"beta", op.beta}});
    case Silu: return out.add("Mul", {x, out.add("Sigmoid", {x})});
    case Gelu: return gated(out, x, out.add("Erf", {with_number(out, "Div", x, sqrt2)}));
    case GeluTanh: {
      const Wire bent = out.add("Add", {x, with_number(out, "Mul", with_number(out, "Pow", x, 3), 0.044715)});
      return gated(out, x, out.add("Tanh", {with_number(out, "Mul", bent, sqrt2 * inv_sqrtpi)}));
    }
    case Linear: return with_number(out, "Add", with_number(out, "Mul", x, op.alpha), op.beta);
    case ScaledTanh: return with_number(out, "Mul", out.add("Tanh", {with_number(out, "Mul", x, op.beta)}), op.alpha);
    case Not: return out.add(x.type == DataType::Bool ? "Not" : "BitwiseNot", {x});
    case IsNan: return out.add("IsNaN", {x}, {}, DataType::Bool);
    default: return out.add(name_of(op.kind), {x});
  }
}

void unary(Exporter& out) { out.set(unary_result(out, out.op<Unary>(), out.input(0, out.layout())), out.layout()); }

Wire atan2(Exporter& out, const Wire& y, const Wire& x) {
  const auto compare = [&](std::string_view op, const Wire& a) {
    return out.add(op, {a, out.scalar(a.type, 0)}, {}, DataType::Bool);
  };
  const auto where = [&](const Wire& condition, const Wire& a, const Wire& b) {
    return out.add("Where", {condition, a, b}, {}, a.type);
  };
  const Wire angle = where(compare("Equal", y), out.scalar(y.type, 0), out.add("Atan", {out.add("Div", {y, x})}));
  const Wire half_turn =
      where(compare("Less", y), out.scalar(y.type, -std::numbers::pi), out.scalar(y.type, std::numbers::pi));
  return where(compare("Less", x), out.add("Add", {angle, half_turn}), angle);
}

Wire binary_result(Exporter& out, BinaryKind kind, const Wire& a, const Wire& b) {
  using enum BinaryKind;
  const bool real = is_float(a.type);
  const bool logical = a.type == DataType::Bool;
  switch (kind) {
    case FloorDiv:
      if (real) return out.add("Floor", {out.add("Div", {a, b})});
      return out.add("Div", {out.add("Sub", {a, out.add("Mod", {a, b})}), b});
    case Mod:
      if (real) return out.add("Sub", {a, out.add("Mul", {binary_result(out, FloorDiv, a, b), b})});
      return out.add("Mod", {a, b});
    case Remainder: return out.add("Mod", {a, b}, {{"fmod", 1}});
    case Min: return out.add(logical ? "And" : "Min", {a, b});
    case Max: return out.add(logical ? "Or" : "Max", {a, b});
    case SquaredDifference: {
      const Wire difference = out.add("Sub", {a, b});
      return out.add("Mul", {difference, difference});
    }
    case Atan2: return atan2(out, a, b);
    case And:
    case Or:
    case Xor: return out.add(text(logical ? "" : "Bitwise", kind), {a, b});
    case ShiftLeft:
    case ShiftRight:
      require(is_unsigned(a.type), "ONNX shifts only unsigned integers");
      return out.add("BitShift", {a, b}, {{"direction", kind == ShiftLeft ? "LEFT" : "RIGHT"}});
    case Equal:
    case Less: return out.add(name_of(kind), {a, b}, {}, DataType::Bool);
    case NotEqual: return out.add("Not", {binary_result(out, Equal, a, b)});
    case LessEqual: return out.add("LessOrEqual", {a, b}, {}, DataType::Bool);
    default: return out.add(name_of(kind), {a, b});
  }
}

void binary(Exporter& out) {
  const Ints layout = out.shared_layout();
  const Wire a = out.input(0, layout);
  out.set(binary_result(out, out.op<Binary>().kind, a, out.input(1, layout)), layout);
}

void select(Exporter& out) {
  const Ints layout = out.shared_layout();
  // Not every engine chooses between truth values.
  const auto choice = [&](size_t index) {
    const Wire wire = out.input(index, layout);
    return wire.type == DataType::Bool ? out.cast(wire, DataType::Int32) : wire;
  };
  const Wires operands{out.input(0, layout), choice(1), choice(2)};
  out.set(out.add("Where", operands, {}, operands[1].type), layout);
}

void cast(Exporter& out) {
  const ElementType& to = out.node().output()->type;
  const Ints layout = is_uniform(to) ? out.layout() : Ints();
  const Wire x = out.input(0, layout);
  out.set(is_quantized(to) ? out.cast(x, DataType::Float32) : x, layout);
}

/// Between integers of one width, a Cast keeps the bits.
void reinterpret(Exporter& out) {
  const Wire x = out.stored(0, out.layout());
  const DataType to = out.node().output()->type.data_type();
  require(x.type == to || (!is_float(x.type) && !is_float(to)), "ONNX cannot take the bits of ", x.type, " as ", to);
  out.set(x, out.layout());
}

constexpr Rule kRules[] = {
    {"Unary", unary}, {"Binary", binary}, {"Select", select}, {"Cast", cast}, {"Reinterpret", reinterpret},
};

}  // namespace

Rules elementwise_rules() { return kRules; }

}  // namespace ferrule::onnx::writing
