#include "formats/tflite/lowering.h"
#include "ops/reduction.h"
#include "ops/strings.h"

namespace ferrule::tflite {
namespace {

using enum UnaryKind;
using enum BinaryKind;

/// Computing an integer function in a quantised type, or the reverse, would give nonsense.
Value* compute_like_input(Lowering& op, const Op& function, const Values& inputs) {
  require(is_real(inputs[0]->type) == is_real(op.output_type()), "an input of ", inputs[0]->type,
          " cannot give an output of ", op.output_type());
  return op.compute(function, inputs);
}

void apply(Lowering& op, const Unary& function) { op.set_output(compute_like_input(op, function, {op.input(0)})); }

template <UnaryKind Kind>
void lower_unary(Lowering& op) {
  apply(op, {Kind});
}

void lower_gelu(Lowering& op) {
  enum { kApproximate };
  apply(op, {op.options(Options::Gelu).flag(kApproximate) ? GeluTanh : Gelu});
}

void lower_leaky_relu(Lowering& op) {
  enum { kAlpha };
  apply(op, {LeakyRelu, op.options(Options::LeakyRelu).get<float>(kAlpha)});
}

void lower_square(Lowering& op) { op.set_output(compute_like_input(op, Binary{Mul}, {op.input(0), op.input(0)})); }

template <BinaryKind Kind>
void lower_binary(Lowering& op) {
  op.set_output(compute_like_input(op, Binary{Kind}, {op.input(0), op.input(1)}));
}

/// The distance is held within the type's width.
void lower_right_shift(Lowering& op) {
  const auto longest = static_cast<float>(bit_width(op.input(0)->type.data_type()) - 1);
  op.set_output(compute_like_input(op, Binary{ShiftRight}, {op.input(0), op.term(1).then(Unary{Clamp, 0, longest})}));
}

/// (a + bi)(c + di) = (a, b) * c + (b, a) * (-d, d).
Value* complex_product(Graph& graph, Value* x, Value* y) {
  Value* signs = graph.constant(tensor_of_reals(y->type, {2}, {-1, 1}));
  Value* crossed =
      binary(graph, Mul, slice(graph, x, -1, 1, INT64_MIN, -1), binary(graph, Mul, slice(graph, y, -1, 1, 2), signs));
  return binary(graph, Add, binary(graph, Mul, x, slice(graph, y, -1, 0, 1)), crossed);
}

template <BinaryKind Kind, Options Table>
void lower_arithmetic(Lowering& op) {
  enum { kActivation };
  const Activation activation = activation_at(op.options(Table), kActivation);
  if (Kind != Div && activation == Activation::None && op.input_record(0).is_complex && op.input_record(1).is_complex) {
    Value* a = op.any_input(0);
    Value* b = op.any_input(1);
    return op.set_output(Kind == Mul ? complex_product(op.graph, a, b) : binary(op.graph, Kind, a, b));
  }
  op.set_output(activate(op.graph, compute_like_input(op, Binary{Kind}, {op.input(0), op.input(1)}), activation));
}

template <BinaryKind Kind, bool Swapped = false>
void lower_comparison(Lowering& op) {
  if (op.input(0)->type == DataType::String && (Kind == Equal || Kind == NotEqual)) {
    const Term equal = any_equal(op.term(0), op.term(1));
    return op.set_output(Kind == Equal ? equal : equal.unary(Not));
  }
  op.set_output(binary(op.graph, Kind, op.input(Swapped ? 1 : 0), op.input(Swapped ? 0 : 1)));
}

void lower_add_n(Lowering& op) {
  Value* sum = op.real_input(0);
  for (size_t k = 1; k < op.input_count(); ++k) sum = binary(op.graph, Add, sum, op.real_input(k));
  op.set_output(sum);
}

void lower_select_v2(Lowering& op) { op.set_output(op.compute(Select{}, {op.input(0), op.input(1), op.input(2)})); }

/// A vector of conditions chooses along the first axis, not the last.
void lower_select(Lowering& op) {
  Value* condition = op.input(0);
  const auto rank = static_cast<int64_t>(op.rank(1));
  if (condition->rank() == 1 && rank > 1) condition = unsqueeze(op.graph, condition, iota(1, rank));
  op.set_output(op.compute(Select{}, {condition, op.input(1), op.input(2)}));
}

/// Counts the boundaries that are not above each element.
void lower_bucketize(Lowering& op) {
  enum { kBoundaries };
  const Reals limits = op.options(Options::Bucketize).list<float, double>(kBoundaries);
  Value* x = op.real_input(0);
  if (x->type != DataType::Float32) x = cast(op.graph, x, DataType::Float64);
  Value* boundaries = op.graph.constant(tensor_of_reals(x->type, {std::ssize(limits)}, limits));
  Value* passed = unary(op.graph, Not, binary(op.graph, Less, unsqueeze(op.graph, x, {-1}), boundaries));
  const Reduce count{ReduceKind::Sum, {static_cast<int64_t>(x->rank())}};
  op.set_output(squeeze(op.graph, op.graph.add(count, {cast(op.graph, passed, DataType::Int32)}), {-1}));
}

// clang-format off
constexpr OperatorRule kRules[] = {
    {"ABS", lower_unary<Abs>},
    {"CEIL", lower_unary<Ceil>},
    {"COS", lower_unary<Cos>},
    {"ELU", [](Lowering& op) { apply(op, {Elu, 1}); }},
    {"EXP", lower_unary<Exp>},
    {"FLOOR", lower_unary<Floor>},
    {"GELU", lower_gelu},
    {"HARD_SWISH", lower_unary<HardSwish>},
    {"LEAKY_RELU", lower_leaky_relu},
    {"LOG", lower_unary<Log>},
    {"LOGICAL_NOT", lower_unary<Not>},
    {"LOGISTIC", lower_unary<Sigmoid>},
    {"NEG", lower_unary<Neg>},
    {"RELU", [](Lowering& op) { apply(op, kRelu); }},
    {"RELU6", [](Lowering& op) { apply(op, {Clamp, 0, 6}); }},
    {"RELU_0_TO_1", [](Lowering& op) { apply(op, {Clamp, 0, 1}); }},
    {"RELU_N1_TO_1", [](Lowering& op) { apply(op, {Clamp, -1, 1}); }},
    {"ROUND", lower_unary<Round>},
    {"RSQRT", lower_unary<Rsqrt>},
    {"SIGN", lower_unary<Sign>},
    {"SIN", lower_unary<Sin>},
    {"SQRT", lower_unary<Sqrt>},
    {"SQUARE", lower_square},
    {"TANH", lower_unary<Tanh>},

    {"ADD", lower_arithmetic<Add, Options::Add>},
    {"SUB", lower_arithmetic<Sub, Options::Sub>},
    {"MUL", lower_arithmetic<Mul, Options::Mul>},
    {"DIV", lower_arithmetic<Div, Options::Div>},
    {"ADD_N", lower_add_n},
    {"ATAN2", lower_binary<Atan2>},
    {"BITWISE_XOR", lower_binary<Xor>},
    {"FLOOR_DIV", lower_binary<FloorDiv>},
    {"FLOOR_MOD", lower_binary<Mod>},
    {"LOGICAL_AND", lower_binary<And>},
    {"LOGICAL_OR", lower_binary<Or>},
    {"MAXIMUM", lower_binary<Max>},
    {"MINIMUM", lower_binary<Min>},
    {"POW", lower_binary<Pow>},
    {"PRELU", lower_binary<PRelu>},
    {"RIGHT_SHIFT", lower_right_shift},
    {"SQUARED_DIFFERENCE", lower_binary<SquaredDifference>},
    {"STABLEHLO_ADD", lower_binary<Add>},
    {"STABLEHLO_AND", lower_binary<And>},
    {"STABLEHLO_MAXIMUM", lower_binary<Max>},
    {"STABLEHLO_MINIMUM", lower_binary<Min>},
    {"STABLEHLO_MULTIPLY", lower_binary<Mul>},
    {"STABLEHLO_SHIFT_LEFT", lower_binary<ShiftLeft>},

    {"EQUAL", lower_comparison<Equal>},
    {"NOT_EQUAL", lower_comparison<NotEqual>},
    {"LESS", lower_comparison<Less>},
    {"LESS_EQUAL", lower_comparison<LessEqual>},
    {"GREATER", lower_comparison<Less, true>},
    {"GREATER_EQUAL", lower_comparison<LessEqual, true>},
    {"SELECT", lower_select},
    {"SELECT_V2", lower_select_v2},
    {"BUCKETIZE", lower_bucketize},
};
// clang-format on

}  // namespace

OperatorRules elementwise_rules() { return kRules; }

}  // namespace ferrule::tflite
