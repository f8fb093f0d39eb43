// Running error analysis: each operator passes on the slack of its operands, element by element, and adds what float32
// arithmetic may lose in it. A step, such as a comparison or a quantisation, thus gives slack only to the elements that
// lie on its edge.
#include <algorithm>
#include <cmath>

#include "ferrule/ops.h"
#include "ops/product.h"
#include "support/estimate.h"
#include "tensor/layout.h"
#include "tensor/types.h"

namespace ferrule::testing {
namespace {

using enum BinaryKind;
using enum UnaryKind;

/// What a function of an element may lose, relative to its result: 4 units in the last place.
constexpr double kRounding = 0x1p-21;
/// What a sum may lose in any order, by Winograd's method too, relative to the sum of its largest possible terms.
constexpr double kSummation = 0x1p-20;
/// An addend may become the bias that a product's sum starts from, and is then rounded at each of a thousand terms.
constexpr double kShifting = 0x1p-18;
/// Products flush denormals, and a function that they are fused with may see the result.
constexpr double kTiny = 0x1p-125;
constexpr double kUnknown = HUGE_VAL;

bool is_exact(const Estimate& x) { return x.slack.empty(); }
double finite_size(double value) { return std::isfinite(value) ? std::fabs(value) : 0; }
double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a - b) ? std::fabs(a - b) : kUnknown;
}

/// With the shape of `x`, `each(value, slack)` of its elements.
template <class Each>
Tensor mapped(const Estimate& x, Each each) {
  Reals values = reals(x.value);
  for (size_t i = 0; i < values.size(); ++i) values[i] = each(values[i], x.slack_at(i));
  return tensor_of_reals(DataType::Float64, x.value.shape(), values);
}

Tensor slack_tensor(const Estimate& x, double added = 0) {
  return mapped(x, [&](double /*value*/, double slack) { return slack + added; });
}

/// The slack of `x` as the operand of a sum.
Tensor slack_as_term(const Estimate& x) { return slack_tensor(x, kSummation * magnitude_of(reals(x.value))); }

std::vector<Tensor> values_of(const Estimates& estimates) {
  std::vector<Tensor> values;
  for (const Estimate& estimate : estimates) values.push_back(estimate.value);
  return values;
}

Reals in_doubles(const Op& op, const std::vector<Tensor>& inputs) {
  return reals(evaluate_plainly(op, inputs, {DataType::Float64})[0]);
}

template <class... Descriptors>
bool is_any(const Op& op) {
  return (op.as<Descriptors>() || ...);
}

template <class Descriptor, class... Kinds>
bool has_kind(const Op& op, Kinds... kinds) {
  const auto* descriptor = op.as<Descriptor>();
  return descriptor && ((descriptor->kind == kinds) || ...);
}

bool is_scatter(const Op& op) { return is_any<ScatterElements, ScatterNd>(op); }
bool is_product(const Op& op) { return is_any<Conv, ConvTranspose, MatMul>(op); }

bool moves_elements(const Op& op) {
  if (const auto* resize = op.as<Resize>()) return resize->interpolation == Interpolation::Nearest;
  if (const auto* scatter = op.as<ScatterElements>()) return scatter->mode == ScatterMode::Replace;
  if (const auto* scatter = op.as<ScatterNd>()) return scatter->mode == ScatterMode::Replace;
  return kind_of(op) == OpKind::Reshaping ||
         is_any<Transpose, Slice, Expand, Tile, Concat, Pad, Gather, GatherElements, GatherNd>(op);
}

bool picks_extremes(const Op& op) {
  return has_kind<Pool>(op, PoolKind::Max) || has_kind<Reduce>(op, ReduceKind::Min, ReduceKind::Max);
}

/// For an operator that moves, adds or picks elements: the same done to their slack.
Reals passed_through(Op op, const Estimates& inputs, bool sums) {
  std::vector<Tensor> operands = values_of(inputs);
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (k == 0 || op.as<Concat>() || (k == 2 && (op.as<Pad>() || is_scatter(op)))) {
      operands[k] = sums ? slack_as_term(inputs[k]) : slack_tensor(inputs[k]);
    } else {
      require(is_exact(inputs[k]), "a position is in doubt");
    }
  }
  if (has_kind<Reduce>(op, ReduceKind::Min, ReduceKind::LogSumExp)) op = Reduce{ReduceKind::Max, op.as<Reduce>()->axes};
  if (const auto* scatter = op.as<ScatterElements>(); scatter && sums) {
    op = ScatterElements{scatter->axis, ScatterMode::Add};
  }
  if (op.as<ScatterNd>() && sums) op = ScatterNd{ScatterMode::Add};
  Reals slack = in_doubles(op, operands);
  for (double& each : slack) each = each < 0 ? 0 : each;  // The maximum of nothing.
  return slack;
}

/// How far the result moves as each operand goes to either end of its slack.
Reals at_corners(const Op& op, const Estimates& inputs, const ElementType& type, const Reals& centre) {
  Reals slack(centre.size());
  unsigned varying = 0;
  for (size_t k = 0; k < inputs.size(); ++k) varying |= is_exact(inputs[k]) ? 0 : 1U << k;
  for (unsigned corner = 0; varying != 0 && corner <= varying; ++corner) {
    if (corner & ~varying) continue;
    std::vector<Tensor> operands = values_of(inputs);
    for (size_t k = 0; k < inputs.size(); ++k) {
      const double side = corner >> k & 1 ? 1 : -1;
      if (varying >> k & 1) operands[k] = mapped(inputs[k], [&](double x, double own) { return x + side * own; });
    }
    const Reals moved = reals(evaluate_plainly(op, operands, {is_real(type) ? DataType::Float64 : type})[0]);
    for (size_t i = 0; i < slack.size(); ++i) slack[i] = std::max(slack[i], distance(moved[i], centre[i]));
  }
  return slack;
}

/// An operand of an elementwise operator, broadcast.
struct Spread {
  Spread(const Estimate& x, const Shape& shape)
      : values(reals(x.value.broadcast(shape))),
        slack(is_exact(x) ? Reals(values.size()) : reals(slack_tensor(x).broadcast(shape))) {}
  bool may_be_zero(size_t i) const { return std::fabs(values[i]) <= slack[i]; }

  Reals values;
  Reals slack;
};

Reals selection_slack(const Estimates& inputs, const Shape& shape) {
  const Spread condition(inputs[0], shape);
  const Spread a(inputs[1], shape);
  const Spread b(inputs[2], shape);
  Reals slack(a.slack.size());
  for (size_t i = 0; i < slack.size(); ++i) {
    slack[i] = condition.slack[i] > 0     ? distance(a.values[i], b.values[i]) + std::max(a.slack[i], b.slack[i])
               : condition.values[i] != 0 ? a.slack[i]
                                          : b.slack[i];
  }
  return slack;
}

Reals elementwise_slack(const Op& op, Estimates inputs, const Tensor& result, const Reals& ideal) {
  if (op.as<Select>()) return selection_slack(inputs, result.shape());
  const ElementType from = inputs[0].value.type();
  // These round a quotient, and then take a step.
  if (is_real(from) && (op.as<Quantize>() || has_kind<Binary>(op, FloorDiv))) {
    inputs[0].slack = reals(mapped(inputs[0], [](double x, double own) { return own + kRounding * finite_size(x); }));
  }
  const bool wraps = (!is_real(from) && !is_real(result.type())) || has_kind<Binary>(op, Mod, Remainder);
  const bool meets = has_kind<Binary>(op, Equal, NotEqual);
  // The sign of a zero is not kept, so nothing is known at a pole.
  const bool first_has_pole = has_kind<Unary>(op, Reciprocal, Rsqrt) || has_kind<Binary>(op, Pow, Atan2);
  const bool second_has_pole = has_kind<Binary>(op, Div, FloorDiv);
  const bool tests_zero = op.as<Cast>() && result.type() == DataType::Bool;
  const bool turns = has_kind<Unary>(op, Sin, Cos, Tan);
  const bool adds = has_kind<Binary>(op, Add, Sub);
  const bool is_lossless = !is_real(result.type()) || has_kind<Binary>(op, Min, Max) ||
                           has_kind<Unary>(op, Abs, Neg, Sign, Ceil, Floor, Round, Clamp) ||
                           (op.as<Cast>() && from == DataType::Float16);
  // The kernels of these are close in absolute terms, and not relative to a result near 0.
  const bool is_fitted = op.as<Unary>() && !has_kind<Unary>(op, Sqrt, Rsqrt, Reciprocal, Exp, LeakyRelu);

  // A kernel may scale the zero point apart from the number.
  const bool has_zero_point = op.as<Dequantize>() && inputs.size() > 2;
  const double least_size = has_zero_point ? magnitude_of(reals(inputs[1].value)) * magnitude_of(reals(inputs[2].value))
                            : is_fitted    ? 1
                                           : 0;

  Reals slack = wraps ? Reals(ideal.size()) : at_corners(op, inputs, result.type(), ideal);
  const Spread a(inputs[0], result.shape());
  const Spread& b = inputs.size() > 1 ? Spread(inputs[1], result.shape()) : a;
  const bool real = is_real(from);
  for (size_t i = 0; i < slack.size(); ++i) {
    const double doubt = a.slack[i] + b.slack[i];
    const bool is_between_corners = wraps || (meets && std::fabs(a.values[i] - b.values[i]) <= doubt) ||
                                    (tests_zero && a.may_be_zero(i)) || (turns && doubt > 0.25);
    const bool is_at_pole = real && ((first_has_pole && a.may_be_zero(i)) || (second_has_pole && b.may_be_zero(i)));
    if (std::isinf(doubt) || (doubt > 0 && is_between_corners) || is_at_pole) slack[i] = kUnknown;
    if (is_lossless) continue;
    slack[i] += kTiny + (adds ? kShifting * (finite_size(a.values[i]) + finite_size(b.values[i]))
                              : kRounding * (finite_size(ideal[i]) + least_size));
  }
  return slack;
}

bool suits_winograd(const Op& op, const Shape& weights) {
  const auto* conv = op.as<Conv>();
  return conv && conv->groups == 1 && weights.size() == 4 && weights[1] == 3 && weights[2] == 3;
}

double winograd_rounding(const Estimate& x, const Estimate& weights) {
  const Shape& shape = weights.value.shape();
  return kSummation * magnitude_of(reals(x.value)) * magnitude_of(reals(weights.value)) *
         static_cast<double>(9 * shape[3]);
}

Reals product_slack(const Op& op, const Estimates& inputs, const Reals& ideal) {
  const Estimate& x = inputs[kInput];
  const Estimate& weights = inputs[kWeights];
  const auto bound = [](double value, double slack) { return std::isnan(value) ? slack : std::fabs(value) + slack; };
  // A kernel may add up a weight from parts, such as its zero point or Winograd's terms, that are as large as any
  // weight.
  const double parts = magnitude_of(reals(weights.value)) / 4;
  std::vector<Tensor> operands{slack_as_term(x),
                               mapped(weights, [&](double w, double own) { return bound(w, own + parts); })};
  if (inputs.size() > kBias && inputs[kBias].value && is_real(inputs[kBias].value.type())) {
    operands.push_back(slack_as_term(inputs[kBias]));
  }
  Reals slack = in_doubles(op, operands);
  if (!is_exact(weights)) {
    const Reals more = in_doubles(op, {mapped(x, bound), slack_tensor(weights)});
    for (size_t i = 0; i < slack.size(); ++i) slack[i] += more[i];
  }
  // Winograd's method gives the outputs at a padded edge the errors of those in the middle of their tile.
  const double shared = suits_winograd(op, weights.value.shape()) ? winograd_rounding(x, weights) : 0;
  for (size_t i = 0; i < slack.size(); ++i) slack[i] += shared + kRounding * finite_size(ideal[i]);
  return slack;
}

// The slack of a compound operator is that of its formula.

Estimate of(const Op& op, const Estimates& inputs) { return estimate(op, inputs, {DataType::Float32})[0]; }
Estimate of(BinaryKind kind, const Estimate& a, const Estimate& b) { return of(Binary{kind}, {a, b}); }
Estimate number(double value) { return {filled(DataType::Float32, {}, value)}; }

Estimate softmax(const Softmax& op, const Estimate& x) {
  const Estimate scaled = of(Mul, x, number(op.beta));
  // Any shift gives the same result, so the slack of this one does not matter.
  const Estimate shifted = of(Sub, scaled, of(Reduce{ReduceKind::Max, {op.axis}}, {{scaled.value}}));
  const Estimate powers = of(Unary{Exp}, {shifted});
  const Estimate sum = of(Reduce{ReduceKind::Sum, {op.axis}}, {powers});
  return op.log ? of(Sub, shifted, of(Unary{Log}, {sum})) : of(Div, powers, sum);
}

Estimate normalized(const Normalize& op, const Estimates& inputs) {
  const Reduce mean{ReduceKind::Mean, op.axes};
  Estimate x = op.center ? of(Sub, inputs[0], of(mean, {inputs[0]})) : inputs[0];
  x = of(Mul, x, of(Unary{Rsqrt}, {of(Add, of(mean, {of(Mul, x, x)}), number(op.epsilon))}));
  for (size_t k = 1; k < inputs.size(); ++k) {
    if (inputs[k].value) x = of(k == 1 ? Mul : Add, x, inputs[k]);
  }
  return x;
}

Estimate attended(const Attention& op, const Estimates& inputs) {
  const Shape& queries = inputs[0].value.shape();
  const Shape& keys = inputs[1].value.shape();
  Ints heads;
  for (int64_t head = 0; head < queries[1]; ++head) heads.push_back(head * keys[1] / queries[1]);
  const Estimate shared{tensor_of_integers(DataType::Int64, {queries[1]}, heads)};
  const Estimate columns = of(Transpose{{0, 1, 3, 2}}, {of(Gather{1}, {inputs[1], shared})});
  Estimate scores = of(Mul, of(MatMul{}, {inputs[0], columns}), number(op.scale));
  const auto given = [&](size_t k) { return k < inputs.size() && inputs[k].value; };
  Ints band(queries[2] * keys[2]);
  for (int64_t i = 0; i < std::ssize(band); ++i)
    band[i] = !op.causal || i % keys[2] <= i / keys[2] + keys[2] - queries[2];
  Estimate seen{tensor_of_integers(DataType::Bool, {queries[2], keys[2]}, band)};
  if (given(Attention::kVisible)) seen = estimate(Binary{And}, {seen, inputs[Attention::kVisible]}, {})[0];
  scores = of(Select{}, {seen, scores, number(op.hidden_score)});
  if (given(Attention::kBias)) scores = of(Add, scores, inputs[Attention::kBias]);
  // Where a value that is not finite is seen, so is the result, which then has to be met exactly.
  Estimate values = of(Gather{1}, {inputs[2], shared});
  values.value = mapped(values, [](double value, double /*slack*/) { return std::isfinite(value) ? value : 0; });
  return of(MatMul{}, {softmax({3}, scores), {converted(values.value, DataType::Float32), values.slack}});
}

/// For the remaining operators, one bound serves all the elements: the most by which they amplify an error.
double uniform_slack(const Op& op, const Estimates& inputs) {
  double doubt = 0;
  double largest = 1;
  for (const Estimate& input : inputs) {
    if (!input.value || !is_real(input.value.type())) continue;
    largest = std::max(largest, magnitude_of(reals(input.value)));
    for (const double slack : input.slack) doubt = std::max(doubt, slack);
    // Which of the results an infinity turns to NaN depends on the order of a transform's steps.
    if (op.as<Dft>() && !is_finite(input)) return kUnknown;
  }
  const Shape& shape = inputs[0].value.shape();
  double gain = 4;  // Of cubic weights along two axes.
  if (op.as<Rotary>()) gain = 4 * largest;
  if (const auto* dft = op.as<Dft>()) gain = 2 * static_cast<double>(shape[dft->axis]);
  // The cells' weights are drawn so small that a step passes on no more than the error that it gets.
  if (is_any<Rnn, Gru, Lstm>(op)) gain = 4 * static_cast<double>(shape[0]);
  return gain * (doubt + kSummation * largest);
}

/// The slack of the first result before it is stored, when it is still `ideal`.
Reals slack_of(const Op& op, const Estimates& inputs, const Tensor& result, const Reals& ideal) {
  if (kind_of(op) == OpKind::Elementwise || is_any<Quantize, Dequantize>(op)) {
    return elementwise_slack(op, inputs, result, ideal);
  }
  if (moves_elements(op) || picks_extremes(op)) return passed_through(op, inputs, false);
  if (!is_real(result.type())) return Reals(ideal.size(), kUnknown);
  if (is_product(op)) return product_slack(op, inputs, ideal);
  if (const auto* own = op.as<Softmax>()) return softmax(*own, inputs[0]).slack;
  if (const auto* own = op.as<Normalize>()) return normalized(*own, inputs).slack;
  if (const auto* own = op.as<Attention>()) return attended(*own, inputs).slack;
  const auto* resize = op.as<Resize>();
  if (is_any<Rotary, Dft, Rnn, Gru, Lstm>(op) || (resize && resize->interpolation == Interpolation::Cubic)) {
    return Reals(ideal.size(), uniform_slack(op, inputs));
  }
  const bool multiplies = has_kind<Reduce>(op, ReduceKind::Product);
  require(!multiplies || is_exact(inputs[0]), "only exact factors are multiplied");
  Reals slack = multiplies ? Reals(ideal.size()) : passed_through(op, inputs, true);
  const double floor = has_kind<Reduce>(op, ReduceKind::LogSumExp) ? 1 : 0;
  for (size_t i = 0; i < slack.size(); ++i) slack[i] += kSummation * (finite_size(ideal[i]) + floor) + kTiny;
  return slack;
}

/// Adds what storing `ideal` as `result` does to its slack.
void add_storing(Reals& slack, const Reals& ideal, const Tensor& result) {
  const ElementType& type = result.type();
  if (is_quantized(type)) {
    const IntegerRange range = range_of(type.data_type());
    const float scale = scale_of(type);
    const double rounding = kRounding * scale * static_cast<double>(range.highest - range.lowest);
    const Ints stored = integers(result);
    for (size_t i = 0; i < slack.size(); ++i) {
      const auto steps_to = [&](double real) {
        return std::abs(quantize(real, scale, zero_point_of(type), range) - stored[i]);
      };
      const int64_t steps =
          std::max(steps_to(ideal[i] - slack[i] - rounding), steps_to(ideal[i] + slack[i] + rounding));
      if (std::isfinite(slack[i])) slack[i] = static_cast<double>(steps) * scale * (1 + kRounding);
    }
    return;
  }
  // An engine may keep a float16 result in float32, or may round it.
  const bool is_half = type == DataType::Float16;
  for (size_t i = 0; i < slack.size(); ++i) {
    if (is_half) slack[i] += 0x1p-10 * (finite_size(ideal[i]) + slack[i]) + 0x1p-24;
    if (finite_size(ideal[i]) + slack[i] > (is_half ? 65504 : 1e37)) slack[i] = kUnknown;
  }
}

/// Whether the operator leaves an engine no freedom, given exact operands.
bool is_specified_exactly(const Op& op, const Estimates& inputs, const ElementType& type) {
  const ElementType& from = inputs[0].value.type();
  if (is_product(op)) return !is_float(type.data_type());
  if (is_any<TopK, DynamicQuantize>(op)) return true;
  if (moves_elements(op) || picks_extremes(op)) return from == type && !(op.as<Concat>() && is_quantized(type));
  return !is_real(type) && kind_of(op) != OpKind::Elementwise && !op.as<Quantize>();
}

}  // namespace

Estimates estimate(const Op& op, const Estimates& inputs, const std::vector<ElementType>& types) {
  const std::vector<Tensor> operands = values_of(inputs);
  Estimates results;
  for (Tensor& value : evaluate_plainly(op, operands, types)) results.push_back({std::move(value)});
  const Tensor& first = results[0].value;
  const ElementType& type = first.type();
  if (op.as<ShapeOf>() || (first.size() == 0 && results.size() == 1)) return results;
  if (std::ranges::all_of(inputs, is_exact) && is_specified_exactly(op, inputs, type)) return results;
  require(!is_any<TopK, NonZero, Unique, DynamicQuantize>(op), "a choice among the elements is in doubt");

  const bool is_narrow = is_quantized(type) || type == DataType::Float16;
  const Reals ideal = is_narrow ? in_doubles(op, operands) : reals(first);
  Reals slack = slack_of(op, inputs, first, ideal);
  slack.resize(ideal.size());
  for (double& each : slack) each = std::isnan(each) ? kUnknown : each;
  if (is_quantized(type) || !moves_elements(op)) add_storing(slack, ideal, first);
  if (std::ranges::any_of(slack, [](double each) { return each > 0; })) results[0].slack = std::move(slack);
  // Only a cell's states come here.
  for (size_t k = 1; k < results.size(); ++k) {
    results[k].slack.assign(results[k].value.size(), uniform_slack(op, inputs));
    add_storing(results[k].slack, reals(results[k].value), results[k].value);
  }
  return results;
}

}  // namespace ferrule::testing
