#include "ops/reduction.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "ferrule/ops/elementwise.h"
#include "graph/define_op.h"

namespace ferrule {
namespace {

template <class Number>
using Row = std::span<const Number>;

/// Reads x with `read`, and stores `reduce(row)` for each of its rows over `axes`.
template <class Read, class ReduceRow>
void reduce_rows(const Evaluation& io, const Ints& axes, Read read, ReduceRow reduce) {
  const RowsOver rows(io.input(0).shape(), axes);
  const auto values = read(io.input(0).permute(rows.order));
  std::vector<decltype(reduce(std::span(values)))> results(rows.count);
  for (int64_t r = 0; r < rows.count; ++r) results[r] = reduce(std::span(values).subspan(r * rows.length, rows.length));
  store(io.output(), results);
}

double fold_reals(BinaryKind kind, double identity, Row<double> row) {
  return std::accumulate(row.begin(), row.end(), identity,
                         [&](double a, double b) { return Binary{kind}.apply(a, b); });
}

double log_sum_exp(Row<double> row) {
  const double largest = fold_reals(BinaryKind::Max, -HUGE_VAL, row);
  if (!std::isfinite(largest)) return largest;
  double sum = 0;
  for (const double value : row) sum += std::exp(value - largest);
  return largest + std::log(sum);
}

double reduce_reals(ReduceKind kind, Row<double> row) {
  switch (kind) {
    case ReduceKind::Sum: return std::accumulate(row.begin(), row.end(), 0.0);
    case ReduceKind::Mean: return reduce_reals(ReduceKind::Sum, row) / static_cast<double>(row.size());
    case ReduceKind::Product: return fold_reals(BinaryKind::Mul, 1, row);
    case ReduceKind::Min: return fold_reals(BinaryKind::Min, HUGE_VAL, row);
    case ReduceKind::Max: return fold_reals(BinaryKind::Max, -HUGE_VAL, row);
    case ReduceKind::LogSumExp: break;
  }
  return log_sum_exp(row);
}

/// Orders integers of `type`. A uint64 is read as the int64 with the same bits.
auto integer_order(DataType type) {
  return [wide = type == DataType::UInt64](int64_t a, int64_t b) {
    return wide ? static_cast<uint64_t>(a) < static_cast<uint64_t>(b) : a < b;
  };
}

/// Sums and products wrap round, and a mean truncates.
int64_t reduce_integers(ReduceKind kind, Row<int64_t> row, DataType type) {
  if (kind == ReduceKind::Min) {
    if (row.empty()) return type == DataType::UInt64 ? -1 : range_of(type).highest;
    return *std::min_element(row.begin(), row.end(), integer_order(type));
  }
  if (kind == ReduceKind::Max) {
    return row.empty() ? range_of(type).lowest : *std::max_element(row.begin(), row.end(), integer_order(type));
  }
  uint64_t total = kind == ReduceKind::Product ? 1 : 0;
  for (const int64_t value : row) total = kind == ReduceKind::Product ? total * value : total + value;
  if (kind != ReduceKind::Mean || row.empty()) return static_cast<int64_t>(total);
  return is_unsigned(type) ? static_cast<int64_t>(total / row.size()) : static_cast<int64_t>(total) / std::ssize(row);
}

/// As in NumPy, NaN wins both ways.
template <class Number, class Less>
int64_t winning_index(const ArgReduce& op, Row<Number> row, Less less) {
  const auto beats = [&](Number a, Number b) {
    return (op.largest ? less(b, a) : less(a, b)) || (std::isnan(a) && !std::isnan(b));
  };
  int64_t best = 0;
  for (int64_t i = 1; i < std::ssize(row); ++i) {
    if (op.last_of_ties ? !beats(row[best], row[i]) : beats(row[i], row[best])) best = i;
  }
  return best;
}

/// `Sum` is the type to add in.
template <class Sum, class Number>
void accumulate_along(const CumSum& op, const Tensor& out, std::vector<Number> values) {
  const auto [outer, length, inner] = AxisSplit(out.shape(), op.axis);
  for (int64_t line = 0; line < outer * inner; ++line) {
    Number* first = values.data() + line / inner * length * inner + line % inner;
    Sum sum = 0;
    for (int64_t i = 0; i < length; ++i) {
      Number& value = first[(op.reverse ? length - 1 - i : i) * inner];
      const Sum before = sum;
      sum += value;
      value = static_cast<Number>(op.exclusive ? before : sum);
    }
  }
  store(out, values);
}

}  // namespace

RowsOver::RowsOver(const Shape& shape, const Ints& axes) {
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (contains(axes, axis)) continue;
    order.push_back(axis);
    count *= shape[axis];
  }
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!contains(axes, axis)) continue;
    order.push_back(axis);
    length *= shape[axis];
  }
}

void Reduce::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  check_axes(axes, x.rank());
  require(x.type != DataType::Bool || kind == ReduceKind::Min || kind == ReduceKind::Max, kind, " does not take bool");
  Dims shape = x.shape;
  for (const int64_t axis : axes) shape[axis] = 1;
  TensorInfo& out = in.output(uniform_or_float(x.type), shape);

  // The product of a shape is how exporters count elements.
  if (kind == ReduceKind::Product && !x.sizes.empty() && product(shape) == 1) {
    out.sizes = {std::accumulate(x.sizes.begin(), x.sizes.end(), Dim(1), std::multiplies<>())};
  }
}

void Reduce::evaluate(const Evaluation& io) const {
  const Tensor& x = io.input(0);
  if (is_real(x.type()) || kind == ReduceKind::LogSumExp) {
    reduce_rows(io, axes, reals, [&](Row<double> row) { return reduce_reals(kind, row); });
  } else {
    reduce_rows(io, axes, integers, [&](Row<int64_t> row) { return reduce_integers(kind, row, x.data_type()); });
  }
}

std::optional<Op> Reduce::permuted(const Ints& order) const {
  Ints moved = permuted_axes(axes, order);
  std::sort(moved.begin(), moved.end());
  return Reduce{kind, std::move(moved)};
}

void ArgReduce::infer(Inference& in) const {
  Dims shape = in.input(0).shape;
  const Dim length = std::exchange(shape[checked_axis(axis, shape.size())], 1);
  require(length != 0 || !product(shape).known() || product(shape) == 0, "axis ", axis, " of shape ", in.input(0).shape,
          " has no element to choose");
  in.output(DataType::Int64, shape);
}

void ArgReduce::evaluate(const Evaluation& io) const {
  const Tensor& x = io.input(0);
  if (is_real(x.type())) {
    reduce_rows(io, {axis}, reals, [&](Row<double> row) { return winning_index(*this, row, std::less<>()); });
  } else {
    reduce_rows(io, {axis}, integers,
                [&](Row<int64_t> row) { return winning_index(*this, row, integer_order(x.data_type())); });
  }
}

std::optional<Op> ArgReduce::permuted(const Ints& order) const { return ArgReduce{order[axis], largest, last_of_ties}; }

void CumSum::infer(Inference& in) const {
  const TensorInfo& x = in.input(0);
  checked_axis(axis, x.rank());
  require(x.type != DataType::Bool, "cannot add up bool");
  in.output(x.type, x.shape);
}

void CumSum::evaluate(const Evaluation& io) const {
  if (is_real(io.input(0).type())) {
    accumulate_along<double>(*this, io.output(), reals(io.input(0)));
  } else {
    accumulate_along<uint64_t>(*this, io.output(), integers(io.input(0)));
  }
}

FERRULE_DEFINE_OP(Reduce);
FERRULE_DEFINE_OP(ArgReduce);
FERRULE_DEFINE_OP(CumSum);

}  // namespace ferrule
