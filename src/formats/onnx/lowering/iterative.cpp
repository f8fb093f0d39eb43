#include <cmath>

#include "ferrule/ops/indexing.h"
#include "formats/onnx/bodies.h"
#include "formats/onnx/lowering/shared.h"
#include "formats/onnx/operators.h"
#include "ops/compositions.h"

// Operators that are too rare for a place in the IR, and that a short loop expresses.
namespace ferrule::onnx {
namespace {

using enum BinaryKind;

Term lower_cum_prod(Lowering& node) {
  const int64_t axis = node.input(0).axis(node.constant_integer(1, "the axis"));
  const bool exclusive = node.flag("exclusive");
  const auto directed = [&](Term x) { return node.flag("reverse") ? reversed(x, 0) : x; };
  const Term x = directed(node.input(0).move_axis(axis, 0));
  const auto build_trip = [&](BodyBuilder& body, Term trip, const Bindings& carried) {
    const Term before = tensor_of(body.graph(), carried[0]);
    const Term after = before * body.capture(x).gather(0, trip);
    return LoopValues{{Binding::of(after)}, {exclusive ? before : after}};
  };
  const Term ones = x.scalar(1).expand(x.sizes(1, INT64_MAX));
  const Term products = build_counted_loop(x.size(0), {Binding::of(ones)}, build_trip).scanned[0];
  return directed(products.reshape(x.sizes())).move_axis(0, axis);
}

/// log(exp(a) + exp(b)), without overflow.
Term log_add_exp(Term a, Term b) {
  const Term larger = a.binary(Max, b);
  const Term sum = larger + (a.binary(Min, b) - larger).unary(UnaryKind::Softplus);
  return larger.unary(UnaryKind::Abs).binary(Equal, kInfinity).select(larger, sum);
}

Term lower_log_cum_sum_exp(Lowering& node) {
  const int64_t axis = node.input(0).axis(node.integer("axis", 0));
  const Term x = node.input(0).cast(DataType::Float64).move_axis(axis, 0);
  const auto build_trip = [&](BodyBuilder& body, Term trip, const Bindings& carried) {
    const Term sum = log_add_exp(tensor_of(body.graph(), carried[0]), body.capture(x).gather(0, trip));
    return LoopValues{{Binding::of(sum)}, {sum}};
  };
  const Term nothing = x.scalar(-kInfinity).expand(x.sizes(1, INT64_MAX));
  const Term sums = build_counted_loop(x.size(0), {Binding::of(nothing)}, build_trip).scanned[0];
  return sums.reshape(x.sizes()).move_axis(0, axis).cast(node.input(0).type());
}

/// A trip for each token, so that only the chosen matrices are ever gathered.
Term lower_grouped_matmul(Lowering& node) {
  const Term x = node.input(0);
  const Term chosen = node.input(2);
  require(x.rank() == 2 && node.input(1).rank() == 3 && chosen.rank() == 2,
          "the input, the weights and the indices must have 2, 3 and 2 axes");
  const bool transposes = node.flag("transB");
  const auto build_trip = [&](BodyBuilder& body, Term trip, const Bindings& /*carried*/) {
    const Term matrices = body.capture(node.input(1)).gather(0, body.capture(chosen).gather(0, trip));
    const Term token = body.capture(x).gather(0, trip).unsqueeze({0});
    return LoopValues{{}, {token.matmul(transposes ? matrices.move_axis(1, 2) : matrices)}};
  };
  const Term products = build_counted_loop(x.size(0), {}, build_trip).scanned[0];
  const Term y = products.reshape(chosen.sizes().concat(0, {node.input(1).size(transposes ? 1 : 2)}));
  return node.has_input(3) ? y + node.input(3).gather(0, chosen) : y;
}

/// One column of Gauss-Jordan elimination with partial pivoting. It carries the matrices, which may have further
/// columns, and the product of their pivots.
LoopValues eliminate_column(BodyBuilder& body, Term trip, const Bindings& carried) {
  Term matrices = tensor_of(body.graph(), carried[0]);
  const Term k = trip.unsqueeze({0});
  const Term rows = matrices.size(1).range().unsqueeze({1});
  const Term magnitudes = matrices.gather(2, k).unary(UnaryKind::Abs);
  const Term best = rows.binary(Less, k).select(matrices.scalar(-1), magnitudes).then(ArgReduce{1});
  const Term swapped = rows.binary(Equal, k).select(best, rows.binary(Equal, best).select(k, rows));
  matrices = matrices.then(GatherElements{1}, {swapped.expand(matrices.sizes())});

  const Term pivot_row = matrices.gather(1, k);
  const Term pivot = pivot_row.gather(2, k);
  const Term unit_row = pivot_row / pivot.binary(Equal, 0).select(pivot.scalar(1), pivot);
  const Term reduced = rows.binary(Equal, k).select(unit_row, matrices - matrices.gather(2, k) * unit_row);
  const Term factor = best.binary(Equal, k).select(pivot, pivot.unary(UnaryKind::Neg));
  return {{Binding::of(reduced), Binding::of(tensor_of(body.graph(), carried[1]) * factor)}};
}

/// Input 0 as float64 [batch, n, n].
Term square_matrices(Lowering& node) {
  const Term x = node.input(0);
  require(x.rank() >= 2 && !conflict(x.dim(-1), x.dim(-2)), "shape ", x->shape, " is not that of square matrices");
  return x.cast(DataType::Float64).flatten(0, std::ssize(x->shape) - 2);
}

/// The reduced matrices, and the determinants [batch, 1, 1].
std::pair<Term, Term> eliminate(Term matrices) {
  const Term ones = matrices.scalar(1).expand(matrices.size(0)).with_trailing_axes(3);
  const LoopValues results =
      build_counted_loop(matrices.size(1), {Binding::of(matrices), Binding::of(ones)}, &eliminate_column);
  return {tensor_of(matrices.graph(), results.carried[0]), tensor_of(matrices.graph(), results.carried[1])};
}

Term lower_det(Lowering& node) {
  const Term x = node.input(0);
  return eliminate(square_matrices(node)).second.reshape(x.sizes(0, -2)).cast(x.type());
}

/// The steps that turn a matrix into the identity turn the identity into its inverse. A singular one gives NaN.
Term lower_inverse(Lowering& node) {
  const Term matrices = square_matrices(node);
  const Term identity = diagonals(matrices).binary(Equal, 0).cast(DataType::Float64).expand(matrices.sizes());
  const Term both = eliminate(matrices.concat(2, {identity})).first;
  const Term size = matrices.size(1);
  const Term reached =
      (both.slice(2, node.ints({0}), size) * identity).reduce(ReduceKind::Sum, {2}).reduce(ReduceKind::Min, {1});
  const Term inverse = reached.binary(Equal, 1).select(both.slice(2, size, both.size(2)), both.scalar(NAN));
  return inverse.reshape(node.input(0).sizes()).cast(node.input(0).type());
}

constexpr Operator kOperators[] = {
    {"CumProd", lower_cum_prod},
    {"Det", lower_det},
    {"GroupedMatMul", lower_grouped_matmul},
    {"LogCumSumExp", lower_log_cum_sum_exp},
    {"com.microsoft.Inverse", lower_inverse},
};

}  // namespace

std::span<const Operator> iterative_operators() { return kOperators; }

}  // namespace ferrule::onnx
