#include "ferrule/ops/elementwise.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/define_op.h"
#include "ops/integers.h"

namespace ferrule {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// Unlike std::clamp, this passes NaN on, and lets `highest` win where the bounds cross.
double clamp(double x, double lowest, double highest) {
  x = x < lowest ? lowest : x;
  return x > highest ? highest : x;
}

/// Through unsigned, where overflow wraps round.
int64_t negated(int64_t x) { return static_cast<int64_t>(0 - static_cast<uint64_t>(x)); }

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, square *= square) {
    if (bits & 1) result *= square;
  }
  return static_cast<int64_t>(result);
}

int64_t divide_integers(BinaryKind kind, int64_t a, int64_t b, bool is_signed) {
  const bool wants_quotient = kind == BinaryKind::Div || kind == BinaryKind::FloorDiv;
  if (b == 0) return 0;
  if (!is_signed) {
    const auto [x, y] = std::pair<uint64_t, uint64_t>(a, b);
    return static_cast<int64_t>(wants_quotient ? x / y : x % y);
  }
  if (b == -1) return wants_quotient ? negated(a) : 0;
  const bool floors = (kind == BinaryKind::FloorDiv || kind == BinaryKind::Mod) && a % b != 0 && (a < 0) != (b < 0);
  return wants_quotient ? a / b - (floors ? 1 : 0) : a % b + (floors ? b : 0);
}

/// The result for sizes of which one is a symbol.
Dim apply_to_sizes(BinaryKind kind, Dim a, Dim b) {
  // Exporters use huge numbers for "no limit". They are no sizes, and would overflow.
  const auto is_huge = [](Dim size) {
    return size.known() && (size.number() > INT32_MAX || size.number() < INT32_MIN);
  };
  if (!is_huge(a) && !is_huge(b)) {
    if (kind == BinaryKind::Add) return a + b;
    if (kind == BinaryKind::Sub) return a - b;
    if (kind == BinaryKind::Mul) return a * b;
    // A quotient that is exact is the same however it would be rounded.
    const bool divides = kind == BinaryKind::Div || kind == BinaryKind::FloorDiv;
    if (divides && b.known() && b != 0 && a / b * b == a) return a / b;
  }
  return Dim::opaque(static_cast<uint64_t>(kind), a, b);
}

}  // namespace

std::optional<int64_t> apply_to_integer(const Unary& op, int64_t x, DataType type) {
  const bool negative = x < 0 && !is_unsigned(type);
  switch (op.kind) {
    case UnaryKind::Abs: return negative ? negated(x) : x;
    case UnaryKind::Neg: return negated(x);
    case UnaryKind::Not: return type == DataType::Bool ? x ^ 1 : ~x;
    case UnaryKind::Clamp: {
      const double real = negative ? static_cast<double>(x) : static_cast<double>(static_cast<uint64_t>(x));
      return op.apply(real) == real ? x : static_cast<int64_t>(clamp(op.apply(real), -0x1p62, 0x1p62));
    }
    default: return std::nullopt;
  }
}

int64_t apply_to_integers(BinaryKind kind, int64_t a, int64_t b, bool is_signed) {
  const auto [x, y] = std::pair<uint64_t, uint64_t>(a, b);
  const bool less = is_signed ? a < b : x < y;
  switch (kind) {
    case BinaryKind::Add: return static_cast<int64_t>(x + y);
    case BinaryKind::Sub: return static_cast<int64_t>(x - y);
    case BinaryKind::Mul: return static_cast<int64_t>(x * y);
    case BinaryKind::Div:
    case BinaryKind::FloorDiv:
    case BinaryKind::Mod:
    case BinaryKind::Remainder: return divide_integers(kind, a, b, is_signed);
    case BinaryKind::Pow: return integer_power(a, b);
    case BinaryKind::Min: return less ? a : b;
    case BinaryKind::Max: return less ? b : a;
    case BinaryKind::SquaredDifference: return static_cast<int64_t>((x - y) * (x - y));
    case BinaryKind::PRelu: return is_signed && a < 0 ? static_cast<int64_t>(x * y) : a;
    case BinaryKind::And: return a & b;
    case BinaryKind::Or: return a | b;
    case BinaryKind::Xor: return a ^ b;
    case BinaryKind::ShiftLeft: return y < 64 ? static_cast<int64_t>(x << y) : 0;
    case BinaryKind::ShiftRight:
      return is_signed ? a >> std::min<uint64_t>(y, 63) : static_cast<int64_t>(y < 64 ? x >> y : 0);
    case BinaryKind::Equal: return a == b;
    case BinaryKind::NotEqual: return a != b;
    case BinaryKind::Less: return less;
    case BinaryKind::LessEqual: return less || a == b;
    case BinaryKind::Atan2: break;
  }
  fail(kind, " does not take integers");
}

double Unary::apply(double x) const {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  switch (kind) {
    case UnaryKind::Abs: return std::fabs(x);
    case UnaryKind::Neg: return -x;
    case UnaryKind::Sign: return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case UnaryKind::Ceil: return std::ceil(x);
    case UnaryKind::Floor: return std::floor(x);
    case UnaryKind::Round: return std::nearbyint(x);
    case UnaryKind::Sqrt: return std::sqrt(x);
    case UnaryKind::Rsqrt: return 1 / std::sqrt(x);
    case UnaryKind::Reciprocal: return 1 / x;
    case UnaryKind::Exp: return std::exp(x);
    case UnaryKind::Log: return std::log(x);
    case UnaryKind::Erf: return std::erf(x);
    case UnaryKind::Sin: return std::sin(x);
    case UnaryKind::Cos: return std::cos(x);
    case UnaryKind::Tan: return std::tan(x);
    case UnaryKind::Asin: return std::asin(x);
    case UnaryKind::Acos: return std::acos(x);
    case UnaryKind::Atan: return std::atan(x);
    case UnaryKind::Sinh: return std::sinh(x);
    case UnaryKind::Cosh: return std::cosh(x);
    case UnaryKind::Tanh: return std::tanh(x);
    case UnaryKind::Asinh: return std::asinh(x);
    case UnaryKind::Acosh: return x < 1 ? NAN : std::acosh(x);  // musl gives a number far below 1.
    case UnaryKind::Atanh: return std::atanh(x);
    case UnaryKind::Clamp: return clamp(x, alpha, beta);
    case UnaryKind::LeakyRelu: return x < 0 ? alpha * x : x;
    case UnaryKind::Elu: return x < 0 ? alpha * std::expm1(x) : x;
    case UnaryKind::Sigmoid: return sigmoid(x);
    case UnaryKind::Softplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x)));
    case UnaryKind::HardSigmoid: return clamp(alpha * x + beta, 0, 1);
    case UnaryKind::HardSwish: return x * clamp(x / 6 + 0.5, 0, 1);
    case UnaryKind::Silu: return x * sigmoid(x);
    case UnaryKind::Gelu: return x * std::erfc(-x / sqrt2) / 2;
    case UnaryKind::GeluTanh: return x * sigmoid(2 * sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x));
    case UnaryKind::Not: return x == 0;
    case UnaryKind::IsNan: return std::isnan(x);
    case UnaryKind::Linear: return alpha * x + beta;
    case UnaryKind::ScaledTanh: return alpha * std::tanh(beta * x);
    case UnaryKind::Softsign: return x / (1 + std::fabs(x));
    case UnaryKind::ThresholdedRelu: return x > alpha ? x : 0;
  }
  return x;
}

void Unary::infer(Inference& in) const {
  in.output(kind == UnaryKind::IsNan ? DataType::Bool : in.input(0).type, in.input(0).shape);
}

void Unary::evaluate(const Evaluation& io) const {
  const Tensor& x = io.input(0);
  if (!is_real(x.type()) && apply_to_integer(*this, 0, x.data_type())) {
    Ints values = integers(x);
    for (int64_t& value : values) value = apply_to_integer(*this, value, x.data_type()).value_or(0);
    return store(io.output(), values);
  }
  Reals values = reals(x);
  for (double& value : values) value = apply(value);
  store(io.output(), values);
}

double Binary::apply(double a, double b) const {
  switch (kind) {
    case BinaryKind::Add: return a + b;
    case BinaryKind::Sub: return a - b;
    case BinaryKind::Mul: return a * b;
    case BinaryKind::Div: return a / b;
    case BinaryKind::FloorDiv: return std::floor(a / b);
    case BinaryKind::Mod: {
      const double remainder = std::fmod(a, b);
      if (remainder == 0) return std::copysign(0.0, b);
      return (remainder < 0) != (b < 0) ? remainder + b : remainder;
    }
    case BinaryKind::Remainder: return std::fmod(a, b);
    case BinaryKind::Pow: return std::pow(a, b);
    case BinaryKind::Min: return a < b || std::isnan(a) ? a : b;
    case BinaryKind::Max: return a > b || std::isnan(a) ? a : b;
    case BinaryKind::SquaredDifference: return (a - b) * (a - b);
    case BinaryKind::Atan2: return std::atan2(a, b);
    case BinaryKind::PRelu: return a < 0 ? a * b : a;
    case BinaryKind::Equal: return a == b;
    case BinaryKind::NotEqual: return a != b;
    case BinaryKind::Less: return a < b;
    case BinaryKind::LessEqual: return a <= b;
    default: fail(kind, " takes only integers");
  }
}

void Binary::infer(Inference& in) const {
  const TensorInfo& a = in.input(0);
  const TensorInfo& b = in.input(1);
  const bool real = is_real(a.type);
  require(a.type == b.type || (real && is_real(b.type)) || kind == BinaryKind::Pow, kind, " cannot mix ", a.type,
          " and ", b.type);
  require(real ? kind < BinaryKind::And || compares() : kind != BinaryKind::Atan2, kind, " does not take ", a.type);
  TensorInfo& out = in.output(compares() ? DataType::Bool : a.type, broadcast(a.shape, b.shape));

  if (compares() || out.rank() > 1 || (a.sizes.empty() && b.sizes.empty())) return;
  const auto left = small_integers(a);
  const auto right = small_integers(b);
  if (!left || !right || left->empty() || right->empty()) return;
  for (size_t i = 0; i < std::max(left->size(), right->size()); ++i) {
    const Dim x = (*left)[i % left->size()];
    const Dim y = (*right)[i % right->size()];
    out.sizes.push_back(x.known() && y.known() ? apply_to_integers(kind, x.number(), y.number(), true)
                                               : apply_to_sizes(kind, x, y));
  }
}

void Binary::evaluate(const Evaluation& io) const {
  const Tensor a = io.input(0).broadcast(io.output().shape());
  const Tensor b = io.input(1).broadcast(io.output().shape());
  if (is_real(a.type()) || is_real(b.type())) {
    Reals values = reals(a);
    const Reals others = reals(b);
    for (size_t i = 0; i < values.size(); ++i) values[i] = apply(values[i], others[i]);
    return store(io.output(), values);
  }
  Ints values = integers(a);
  const Ints others = integers(b);
  const bool is_signed = !is_unsigned(a.data_type());
  for (size_t i = 0; i < values.size(); ++i) values[i] = apply_to_integers(kind, values[i], others[i], is_signed);
  store(io.output(), values);
}

void Select::infer(Inference& in) const {
  const TensorInfo& a = in.input(1);
  const TensorInfo& b = in.input(2);
  require(in.input(0).type == DataType::Bool, "the condition is ", in.input(0).type, ", not bool");
  require(a.type == b.type || (is_real(a.type) && is_real(b.type)), "cannot choose between ", a.type, " and ", b.type);
  in.output(a.type, broadcast(in.input(0).shape, broadcast(a.shape, b.shape)));
}

void Select::evaluate(const Evaluation& io) const {
  const Shape& shape = io.output().shape();
  const Ints condition = integers(io.input(0).broadcast(shape));
  const auto choose = [&](auto read) {
    auto values = read(io.input(1).broadcast(shape));
    const auto others = read(io.input(2).broadcast(shape));
    for (size_t i = 0; i < values.size(); ++i) values[i] = condition[i] ? values[i] : others[i];
    store(io.output(), values);
  };
  if (is_real(io.output().type())) {
    choose(reals);
  } else {
    choose(integers);
  }
}

void Cast::infer(Inference& in) const {
  require(!holds_objects(to), "cannot cast to a ", to);
  in.output(to, in.input(0).shape).sizes = in.input(0).sizes;
}

void Cast::evaluate(const Evaluation& io) const { copy(io.input(0), io.output()); }

void Reinterpret::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  require(bit_width(x.type.data_type()) == bit_width(to.data_type()), "cannot reinterpret ", x.type, " as ", to);
  in.output(to, x.shape);
}

Tensor Reinterpret::view(std::span<const Tensor> inputs, const Shape& /*result*/) const {
  return inputs[0].reinterpret(to);
}

FERRULE_DEFINE_OP(Unary);
FERRULE_DEFINE_OP(Binary);
FERRULE_DEFINE_OP_ON_OBJECTS(Select);
FERRULE_DEFINE_OP(Cast);
FERRULE_DEFINE_OP(Reinterpret);

}  // namespace ferrule
