#include "ops/reduction.h"

#include <algorithm>
#include <limits>
#include <set>

#include "formats/tflite/lowering.h"

namespace ferrule::tflite {
namespace {

template <ReduceKind Kind>
void lower_reduce(Lowering& op) {
  enum { kKeepDims };
  Value* x = op.input(0);
  // An axis may be named twice, and a scalar takes any.
  std::set<int64_t> distinct;
  for (const int64_t axis : op.constant_integers(1, "the axes")) {
    if (x->rank() > 0) distinct.insert(resolve_axis(axis, x->rank()));
  }
  if (distinct.empty()) return op.set_output(x);
  const Ints axes(distinct.begin(), distinct.end());
  Value* y = op.compute(Reduce{Kind, axes}, {x});
  // The extreme of nothing is the furthest finite number here, and an infinity in the IR.
  const auto may_be_empty = [&](int64_t axis) { return !conflict(x->shape[axis], 0); };
  if ((Kind == ReduceKind::Max || Kind == ReduceKind::Min) && y->type == DataType::Float32 &&
      std::ranges::any_of(axes, may_be_empty)) {
    y = op.graph.add(Kind == ReduceKind::Max ? Unary{UnaryKind::Clamp, -std::numeric_limits<float>::max(), kInfinity}
                                             : Unary{UnaryKind::Clamp, -kInfinity, std::numeric_limits<float>::max()},
                     {y});
  }
  op.set_output(op.options(Options::Reducer).flag(kKeepDims) ? y : squeeze(op.graph, y, axes));
}

int64_t axis_input(const Lowering& op) { return resolve_axis(op.constant_integer(1, "the axis"), op.rank(0)); }

template <bool Largest>
void lower_arg_reduce(Lowering& op) {
  const int64_t axis = axis_input(op);
  op.set_output(squeeze(op.graph, op.graph.add(ArgReduce{axis, Largest}, {op.input(0)}), {axis}));
}

void lower_cumsum(Lowering& op) {
  enum { kExclusive, kReverse };
  const FlatTable options = op.options(Options::Cumsum);
  op.set_output(op.compute(CumSum{axis_input(op), options.flag(kExclusive), options.flag(kReverse)}, {op.input(0)}));
}

constexpr OperatorRule kRules[] = {
    {"SUM", lower_reduce<ReduceKind::Sum>},
    {"MEAN", lower_reduce<ReduceKind::Mean>},
    {"REDUCE_PROD", lower_reduce<ReduceKind::Product>},
    {"REDUCE_MAX", lower_reduce<ReduceKind::Max>},
    {"REDUCE_MIN", lower_reduce<ReduceKind::Min>},
    {"REDUCE_ANY", lower_reduce<ReduceKind::Max>},
    {"REDUCE_ALL", lower_reduce<ReduceKind::Min>},
    {"ARG_MAX", lower_arg_reduce<true>},
    {"ARG_MIN", lower_arg_reduce<false>},
    {"CUMSUM", lower_cumsum},
};

}  // namespace

OperatorRules reduction_rules() { return kRules; }

}  // namespace ferrule::tflite
